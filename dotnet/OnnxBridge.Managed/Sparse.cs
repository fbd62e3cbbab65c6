using System;

namespace OnnxBridge.Managed;

/// <summary>The slots and the items of those cells that are not zero.</summary>
internal sealed class Entries(Reader reader) : Kernel
{
    private readonly Cells _given = reader.Cells(), _slots = reader.Cells(), _items = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<double> given = frame.Doubles[_given];
        (Growing<long> slots, Growing<double> items) = (frame.Longs.Emptied(_slots), frame.Doubles.Emptied(_items));
        for (int slot = 0; slot < given.Length; slot++)
        {
            if (given[slot] != 0)
            {
                slots.Add(slot);
                items.Add(given[slot]);
            }
        }
    }
}

/// <summary>The cells of a sparse row. Only those that the last run has set are cleared.</summary>
internal sealed class Densify(Reader reader) : Kernel
{
    private readonly Cells _slots = reader.Cells(), _items = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<long> slots = frame.Longs[_slots];
        Span<double> items = frame.Doubles[_items], result = frame.Doubles[_result];
        var earlier = (Growing<long>)(frame.ScratchOf(this) ??= new Growing<long>());
        foreach (long slot in earlier.Span)
        {
            result[(int)slot] = 0;
        }

        slots.CopyTo(earlier.Resized(slots.Length));
        for (int i = 0; i < slots.Length; i++)
        {
            result[(int)slots[i]] = items[i];
        }
    }
}
