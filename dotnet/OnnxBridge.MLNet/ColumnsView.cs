using System.Text;
using Microsoft.ML;
using Microsoft.ML.Data;
using OnnxBridge.Interop;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData;

namespace OnnxBridge.MLNet;

/// <summary>
/// Rows over Python's columns, which lie as in Arrow: for a vector the int64 start of each row, for text the int64
/// start of each string, then the items. A bool is a byte. It is valid during the request only.
/// </summary>
internal sealed unsafe class ColumnsView(DataViewSchema schema) : IDataView
{
    private readonly long rows;
    private readonly Func<Cursor, Delegate>?[] getters = new Func<Cursor, Delegate>?[schema.Count];

    public ColumnsView(DataViewSchema schema, long rows, Request request)
        : this(schema)
    {
        this.rows = rows;
        foreach (DataViewSchema.Column column in schema.Where(column => column.Type.Element() != ElementType.Undefined))
        {
            long* starts = column.Type is VectorDataViewType ? (long*)request.Buffer() : null;
            getters[column.Index] = column.Type.Item() is TextDataViewType
                ? Text(starts, starts is null ? rows : starts[rows], request)
                : column.Type is DateTimeDataViewType ? Times((long*)request.Buffer())
                : Generic.Call<Func<Cursor, Delegate>>(typeof(ColumnsView), nameof(Numbers), column.Type.Item().RawType, (nint)starts, request.Buffer());
        }
    }

    /// <summary>The columns that cursors have asked for.</summary>
    public SortedSet<int> Asked { get; } = [];

    public bool CanShuffle => false;

    public DataViewSchema Schema => schema;

    public long? GetRowCount() => rows;

    public DataViewRowCursor GetRowCursor(IEnumerable<DataViewSchema.Column> columnsNeeded, Random? rand = null)
    {
        HashSet<int> active = [.. columnsNeeded?.Select(column => column.Index) ?? []];
        Asked.UnionWith(active);
        return new Cursor(this, active);
    }

    public DataViewRowCursor[] GetRowCursorSet(IEnumerable<DataViewSchema.Column> columnsNeeded, int n, Random? rand = null) =>
        [GetRowCursor(columnsNeeded)];

    private static Func<Cursor, Delegate> Numbers<T>(nint rowStarts, nint data)
        where T : unmanaged
    {
        T* items = (T*)data;
        long* starts = (long*)rowStarts;
        if (starts is null)
        {
            return cursor => (ValueGetter<T>)((ref T value) => value = items[cursor.Row]);
        }

        return cursor => (ValueGetter<VBuffer<T>>)((ref VBuffer<T> value) =>
        {
            var row = new ReadOnlySpan<T>(items + starts[cursor.Row], (int)(starts[cursor.Row + 1] - starts[cursor.Row]));
            VBufferEditor<T> editor = VBufferEditor.Create(ref value, row.Length);
            row.CopyTo(editor.Values);
            value = editor.Commit();
        });
    }

    private static Func<Cursor, Delegate> Times(long* items) =>
        cursor => (ValueGetter<DateTime>)((ref DateTime value) => value = Timestamps.ToDateTime(items[cursor.Row]));

    private static Func<Cursor, Delegate> Text(long* starts, long count, Request request)
    {
        long* offsets = (long*)request.Buffer();
        byte* bytes = (byte*)request.Buffer();
        var whole = new Lazy<string?>(() =>
        {
            // ASCII has the same offsets in UTF-16, so it is decoded at once and then only sliced.
            long length = offsets[count] - offsets[0];
            return length < 1 << 29 && Ascii.IsValid(new ReadOnlySpan<byte>(bytes + offsets[0], (int)length))
                ? Encoding.Latin1.GetString(new ReadOnlySpan<byte>(bytes + offsets[0], (int)length))
                : null;
        });
        ReadOnlyMemory<char> At(long index, string? ascii)
        {
            int length = (int)(offsets[index + 1] - offsets[index]);
            return ascii?.AsMemory((int)(offsets[index] - offsets[0]), length)
                ?? Encoding.UTF8.GetString(new ReadOnlySpan<byte>(bytes + offsets[index], length)).AsMemory();
        }

        return cursor =>
        {
            string? ascii = whole.Value;
            return starts is null
                ? (ValueGetter<ReadOnlyMemory<char>>)((ref ReadOnlyMemory<char> value) => value = At(cursor.Row, ascii))
                : (ValueGetter<VBuffer<ReadOnlyMemory<char>>>)((ref VBuffer<ReadOnlyMemory<char>> value) =>
                {
                    var editor = VBufferEditor.Create(ref value, (int)(starts[cursor.Row + 1] - starts[cursor.Row]));
                    for (int slot = 0; slot < editor.Values.Length; slot++)
                    {
                        editor.Values[slot] = At(starts[cursor.Row] + slot, ascii);
                    }

                    value = editor.Commit();
                });
        };
    }

    private sealed class Cursor(ColumnsView view, HashSet<int> active) : DataViewRowCursor
    {
        public long Row { get; private set; } = -1;

        public override long Position => Row < view.rows ? Row : -1;

        public override long Batch => 0;

        public override DataViewSchema Schema => view.Schema;

        public override bool MoveNext() => ++Row < view.rows;

        public override bool IsColumnActive(DataViewSchema.Column column) => active.Contains(column.Index);

        public override ValueGetter<DataViewRowId> GetIdGetter() => (ref DataViewRowId id) => id = new((ulong)Row, 0);

        public override ValueGetter<T> GetGetter<T>(DataViewSchema.Column column) => view.getters[column.Index] is { } make
            ? (ValueGetter<T>)make(this)
            : (ref T _) => throw new NotSupportedException($"the column '{column.Name}' is of the type {column.Type}, which cannot be passed from Python");
    }
}
