using OnnxBridge.Protos;

namespace OnnxBridge.TestData;

/// <summary>TensorProto and SparseTensorProto, in raw, typed and external storage. Results view the message's bytes where they can.</summary>
internal static class TensorReader
{
    public const int MaxRank = 64;

    private static readonly Storage Raw = new("raw_data", TensorProto.RawDataFieldNumber, WireType.Delimited),
        Strings = new("string_data", TensorProto.StringDataFieldNumber, WireType.Delimited),
        Floats = new("float_data", TensorProto.FloatDataFieldNumber, WireType.Fixed32),
        Doubles = new("double_data", TensorProto.DoubleDataFieldNumber, WireType.Fixed64),
        Int32s = new("int32_data", TensorProto.Int32DataFieldNumber, WireType.Varint),
        Int64s = new("int64_data", TensorProto.Int64DataFieldNumber, WireType.Varint),
        UInt64s = new("uint64_data", TensorProto.Uint64DataFieldNumber, WireType.Varint),
        External = new("external_data", TensorProto.ExternalDataFieldNumber, WireType.Delimited);

    private static readonly Storage[] Storages = [Raw, Strings, Floats, Doubles, Int32s, Int64s, UInt64s, External];

    /// <summary>What errors call the tensor; "" if it has no name.</summary>
    public static string Place(Message tensor) => tensor.Text(TensorProto.NameFieldNumber) is { Length: > 0 } name ? $"tensor {Faults.Quoted(name)}" : "";

    /// <summary>The bytes that the tensor's dimensions take, or null if its element type does not tell.</summary>
    public static long? PackedBytes(Message tensor) =>
        (ElementType)tensor.Int32(TensorProto.DataTypeFieldNumber) is var type && type.Bits() > 0 && !tensor.Has(TensorProto.SegmentFieldNumber)
            ? Packing.Bytes(type, CheckDims(tensor.Int64s(TensorProto.DimsFieldNumber)))
            : null;

    public static TensorData Dense(Message tensor, Entry folder) =>
        Faults.At(Place(tensor), () => ReadElements(tensor, folder)) with { Name = tensor.Text(TensorProto.NameFieldNumber) };

    public static SparseData Sparse(Message sparse, Entry folder)
    {
        if (!sparse.Has(SparseTensorProto.ValuesFieldNumber))
        {
            throw new OnnxTestDataException("not a sparse tensor: it has no values");
        }

        Message stated = sparse.Child(SparseTensorProto.ValuesFieldNumber);
        TensorData values = Dense(stated, folder);
        TensorData indices = sparse.Has(SparseTensorProto.IndicesFieldNumber)
            ? Dense(sparse.Child(SparseTensorProto.IndicesFieldNumber), folder)
            : new(ElementType.Int64, [0], default, null);
        long[] shape = sparse.Int64s(SparseTensorProto.DimsFieldNumber);
        return Faults.At(Place(stated) is { Length: > 0 } place ? $"sparse {place}" : "", () => Checked(values, indices, shape));
    }

    /// <summary>The count of elements. Refuses dimensions that no array can have, also when a zero among them leaves no element.</summary>
    public static long CheckDims(long[] dims)
    {
        if (dims.Length > MaxRank)
        {
            throw new OnnxTestDataException($"a tensor has at most {MaxRank} dimensions, got {dims.Length}");
        }

        if (Array.Exists(dims, dim => dim < 0))
        {
            throw new OnnxTestDataException($"a tensor cannot have a negative dimension, got {Wording.Shape(dims)}");
        }

        Int128 product = 1;
        foreach (long dim in dims)
        {
            if ((product *= Math.Max(dim, 1)) >= 1L << 59)
            {
                throw new OnnxTestDataException($"the dimensions {Wording.Shape(dims)} are too large for any tensor");
            }
        }

        return Tensors.Count(dims);
    }

    /// <summary>A tensor over bytes in raw_data's layout.</summary>
    public static TensorData FromBytes(ElementType type, long[] dims, ReadOnlyMemory<byte> raw)
    {
        long wanted = Packing.Bytes(type, CheckDims(dims));
        if (raw.Length != wanted)
        {
            throw new OnnxTestDataException($"{ShapedType.Tensor(type, dims)} takes {wanted} bytes, got {raw.Length}");
        }

        // Any byte but 0 is true, which ONNX Runtime knows only as 1.
        bool unclean = type == ElementType.Bool && raw.Span.ContainsAnyExcept((byte)0, (byte)1);
        return new(type, dims, unclean ? Array.ConvertAll(raw.ToArray(), bits => Math.Min(bits, (byte)1)) : raw, null);
    }

    private static TensorData ReadElements(Message tensor, Entry folder)
    {
        if (tensor.Has(TensorProto.SegmentFieldNumber))
        {
            throw new OnnxTestDataException("not a whole tensor: it is a sequence, an optional, or a segment of a tensor");
        }

        ElementType type = ShapedType.ElementOf(tensor.Int32(TensorProto.DataTypeFieldNumber));
        if (type == ElementType.Undefined)
        {
            throw new OnnxTestDataException("not a tensor: it has no element type");
        }

        long[] dims = tensor.Int64s(TensorProto.DimsFieldNumber);
        long count = CheckDims(dims);
        Storage[] stored = Array.FindAll(Storages, storage => Holds(tensor, storage));
        if (stored.Length > 1)
        {
            throw new OnnxTestDataException($"the data is in both {stored[0].Name} and {stored[1].Name}");
        }

        Storage typed = TypedStorage(type);
        Storage used = stored.Length > 0 ? stored[0] : tensor.Has(Raw.Field) && typed != Strings ? Raw : typed;
        if (used != typed && (typed == Strings || (used != Raw && used != External)))
        {
            throw new OnnxTestDataException($"{type.Name()} belongs in {typed.Name}, but the data is in {used.Name}");
        }

        return used == typed ? FromTyped(tensor, typed, type, dims)
            : FromBytes(type, dims, used == Raw ? tensor.Bytes(Raw.Field) : ExternalData.Of(tensor, folder, Packing.Bytes(type, count)).Read());
    }

    private static bool Holds(Message tensor, Storage storage) =>
        storage == External ? ExternalData.IsUsedBy(tensor)
        : storage == Raw ? !tensor.Bytes(Raw.Field).IsEmpty
        : tensor.Fields.Any(field => field.Number == storage.Field && (field.Type == storage.Entry || (field.Type == WireType.Delimited && !field.Bytes.IsEmpty)));

    private static Storage TypedStorage(ElementType type) => type switch
    {
        ElementType.String => Strings,
        ElementType.Float32 or ElementType.Complex64 => Floats,
        ElementType.Float64 or ElementType.Complex128 => Doubles,
        ElementType.Int64 => Int64s,
        ElementType.UInt32 or ElementType.UInt64 => UInt64s,
        _ => Int32s,
    };

    private static TensorData FromTyped(Message tensor, Storage storage, ElementType type, long[] dims)
    {
        // An entry of int32_data is a byte of several 2-bit or 4-bit elements. A 6-bit element has its own entry.
        bool packs = type.Bits() is 2 or 4;
        long count = Tensors.Count(dims);
        long wanted = type is ElementType.Complex64 or ElementType.Complex128 ? 2 * count : packs ? Packing.Bytes(type, count) : count;
        if (storage == Strings)
        {
            byte[][] strings = [.. tensor.Repeated(storage.Field).Select(text => text.ToArray())];
            CheckCount(strings.Length);
            return new(type, dims, default, strings);
        }

        if (storage.Entry != WireType.Varint)
        {
            ReadOnlyMemory<byte> raw = tensor.Packed(storage.Field, storage.Entry);
            CheckCount(raw.Length / (storage == Floats ? sizeof(float) : sizeof(double)));
            return new(type, dims, raw, null);
        }

        long[] entries = tensor.Int64s(storage.Field);
        CheckCount(entries.Length);
        int bits = packs ? 8 : type.Bits();
        foreach (ref long entry in entries.AsSpan())
        {
            entry = storage == Int32s ? (int)entry : entry;
            entry = type == ElementType.Bool && entry != 0 ? 1 : entry;

            // Writers differ on whether a bit pattern is signed, so both readings pass.
            if (bits < 64 && (entry >= 1L << bits || entry < (storage == UInt64s ? 0 : -(1L << (bits - 1)))))
            {
                throw new OnnxTestDataException($"{storage.Name} holds a number that does not fit the {bits} bits of {type.Name()}");
            }
        }

        return new(type, dims, Packing.Pack(entries, bits), null);

        void CheckCount(long found)
        {
            if (found != wanted)
            {
                throw new OnnxTestDataException($"{ShapedType.Tensor(type, dims)} takes {wanted} entries of {storage.Name}, got {found}");
            }
        }
    }

    private static SparseData Checked(TensorData values, TensorData indices, long[] shape)
    {
        long size = CheckDims(shape);
        if (values.Shape is not [var count] || !(indices.Shape.SequenceEqual([count]) || indices.Shape.SequenceEqual([count, shape.Length])))
        {
            throw new OnnxTestDataException(
                $"a sparse tensor of shape {Wording.Shape(shape)} takes values [N] and indices [N] or [N,{shape.Length}], "
                + $"got {Wording.Shape(values.Shape)} and {Wording.Shape(indices.Shape)}");
        }

        if (!indices.Element.IsInteger())
        {
            throw new OnnxTestDataException($"a sparse tensor's indices are integers, got {indices.Element.Name()}");
        }

        long[] limits = indices.Shape.Length == 1 ? [size] : shape, given = new long[indices.Count];
        for (int at = 0; at < given.Length; at++)
        {
            given[at] = Packing.LowBits(indices.IntegerAt(at));
            if (given[at] < 0 || given[at] >= limits[at % limits.Length])
            {
                throw new OnnxTestDataException($"a sparse tensor has an index outside its shape {Wording.Shape(shape)}");
            }
        }

        var sparse = new SparseData(values, given, shape) { Name = values.Name };
        long[] flat = sparse.FlatIndices();
        return flat.Zip(flat.Skip(1)).All(pair => pair.First < pair.Second)
            ? sparse
            : throw new OnnxTestDataException("a sparse tensor's indices must ascend, with none repeated");
    }

    private sealed record Storage(string Name, int Field, WireType Entry);
}
