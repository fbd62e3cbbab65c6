namespace OnnxBridge.Interop.Wire;

/// <summary>The word that starts a value or a type. Up to Optional they are OnnxValueType's numbers.</summary>
internal enum Tag
{
    Tensor = 1,
    Sequence,
    Map,
    Opaque,
    Sparse,
    Optional,
    Existing,
    Maps,
    Copied,
    Handed,
    Borrowed,
    Strings,
}
