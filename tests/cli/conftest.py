import pytest

from bridge.cli import main


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives its exit code, stdout and stderr."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return run
