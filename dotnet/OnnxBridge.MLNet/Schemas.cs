using Microsoft.ML;
using Microsoft.ML.Data;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData;

namespace OnnxBridge.MLNet;

/// <summary>Columns' names and types, to and from Python.</summary>
internal static class Schemas
{
    private static readonly Dictionary<ElementType, PrimitiveDataViewType> Items = new()
    {
        [ElementType.Bool] = BooleanDataViewType.Instance,
        [ElementType.String] = TextDataViewType.Instance,
        [ElementType.Float32] = NumberDataViewType.Single,
        [ElementType.Float64] = NumberDataViewType.Double,
        [ElementType.Int8] = NumberDataViewType.SByte,
        [ElementType.Int16] = NumberDataViewType.Int16,
        [ElementType.Int32] = NumberDataViewType.Int32,
        [ElementType.Int64] = NumberDataViewType.Int64,
        [ElementType.UInt8] = NumberDataViewType.Byte,
        [ElementType.UInt16] = NumberDataViewType.UInt16,
        [ElementType.UInt32] = NumberDataViewType.UInt32,
        [ElementType.UInt64] = NumberDataViewType.UInt64,
    };

    public static DataViewType Item(this DataViewType type) => (type as VectorDataViewType)?.ItemType ?? type;

    /// <summary>Undefined for what does not cross, such as images. A scalar DateTime crosses as an int64.</summary>
    public static ElementType Element(this DataViewType type) =>
        type is DateTimeDataViewType ? ElementType.Int64 : Items.FirstOrDefault(item => item.Value.RawType == type.Item().RawType).Key;

    public static void Write(IReadOnlyList<DataViewSchema.Column> columns, Reply reply)
    {
        reply.Word(columns.Count);
        foreach (DataViewSchema.Column column in columns)
        {
            reply.Text(column.Name);
            reply.Word((long)column.Type.Element());
            reply.Shape([.. (column.Type as VectorDataViewType)?.Dimensions.Select(dim => (long)dim) ?? []]);
            reply.Word((long)((column.Type.Item() as KeyDataViewType)?.Count ?? 0));
            reply.Word(column.Type is DateTimeDataViewType ? 1 : 0);
        }
    }

    /// <summary>A column of the saved schema keeps its type and annotations.</summary>
    public static DataViewSchema Read(Request request, DataViewSchema? saved)
    {
        var builder = new DataViewSchema.Builder();
        for (int left = request.Int(); left > 0; left--)
        {
            (string name, var element, long[] shape, long keys) = (request.Text(), (ElementType)request.Word(), request.Shape(), request.Word());
            bool isTime = request.Word() != 0;
            if (saved?.GetColumnOrNull(name) is { } column)
            {
                builder.AddColumn(name, column.Type, column.Annotations);
                continue;
            }

            PrimitiveDataViewType item = isTime ? DateTimeDataViewType.Instance
                : keys > 0 ? new KeyDataViewType(Items[element].RawType, (ulong)keys) : Items[element];
            builder.AddColumn(name, shape.Length == 0 ? item : new VectorDataViewType(item, Array.ConvertAll(shape, dim => (int)dim)));
        }

        return builder.ToSchema();
    }
}
