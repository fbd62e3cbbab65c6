import asyncio
import gc
import time
import weakref

import numpy as np
import pytest

from bridge.dotnet.host import clr_type

ONE = np.float32([1, 2])


def test_a_function_is_a_delegate(tools):
    assert tools.Apply(lambda values, text: values.sum() + len(text)) == 4
    assert tools.Apply(lambda values, text: tools.Sum(values.astype(np.float32))) == 3
    seen = []
    tools.Each(50, seen.append)
    assert sorted(seen) == [*range(50)]
    with pytest.raises(TypeError, match="result does not fit"):
        tools.Apply(lambda *_: "a")


def test_a_functions_own_exception_comes_back(tools):
    for call in (tools.Apply, lambda f: tools.Each(9, f), lambda f: tools.Later(ONE, f).result()):
        with pytest.raises(ZeroDivisionError) as caught:
            call(lambda *_: 1 / 0)
        assert type(caught.value) is ZeroDivisionError


def test_an_exception_that_nobody_catches_does_not_end_the_process(tools, capfd):
    tools.Elsewhere(lambda: 1 / 0)
    assert "ZeroDivisionError" in capfd.readouterr().err


def test_a_function_is_released_once_dotnet_has_collected_it(tools):
    def function(*_):
        return 1

    tools.Apply(function)
    alive = weakref.ref(function)
    del function
    for _ in range(100):
        clr_type("System.GC").Collect()
        time.sleep(0.02 * (alive() is not None))
    assert alive() is None


def test_a_task_is_awaited_or_waited_for(tools):
    async def main():
        target = np.zeros(3, np.int32)
        both = await asyncio.gather(tools.Later(ONE), tools.Later(ONE, lambda x: x * 2), tools.Fill(target))
        assert tools.Later(ONE, lambda x: -x).result().tolist() == [-1, -2]
        with pytest.raises(TimeoutError, match="late"):
            await tools.FailAsync()
        return both[0].tolist(), both[1].tolist(), target.tolist()

    assert asyncio.run(main()) == ([1, 2], [2, 4], [7, 7, 7])
    assert asyncio.run(tools.Later(ONE)).tolist() == [1, 2]


def test_a_coroutine_is_a_delegate_and_never_deadlocks(tools):
    loops = []

    async def double(number):
        await asyncio.sleep(0.001)
        loops.append(asyncio.get_running_loop())
        return 2 * number

    async def main():
        assert await tools.Ask(double) == 41 and loops == [asyncio.get_running_loop()]
        return tools.Ask(double).result(10), tools.AskAndBlock(double)

    assert (*asyncio.run(main()), tools.Ask(double).result(10)) == (41, 41, 41)
    time.sleep(0.1)


def test_cancelling_reaches_the_token(tools):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(tools.Forever(), 0.01)
        (unstarted := asyncio.create_task(tools.Forever())).cancel()
        (own := tools.Forever()).cancel()
        for task in (unstarted, own):
            with pytest.raises(asyncio.CancelledError):
                await task

    before = tools.Cancelled
    asyncio.run(main())
    task = tools.Forever()
    with pytest.raises(TimeoutError):
        task.result(0.01)
    assert task.cancel() and tools.Cancelled - before == 4


def test_a_stream_is_iterated_and_closed(tools):
    async def collected(count):
        return [item async for item in tools.Count(count)]

    assert asyncio.run(collected(3)) == [*tools.Count(3)] == [0, 1, 2]
    tools.Kept = None
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(collected(9), 0.2))
    time.sleep(0.2)
    assert tools.Kept == "closed"
    tools.Kept = None
    assert next(iter(tools.Count(9))) == 0
    gc.collect()
    assert tools.Kept == "closed"
