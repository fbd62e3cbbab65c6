using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The forms of type, in the order in which overloads are preferred for an array.</summary>
internal enum Form { Span, Array, Memory, Collection, Tensor, Onnx, Arrow, Dictionary, Tuple, Delegate, Nullable, Other }

/// <summary>What a conversion needs to know of a type.</summary>
internal sealed class Target
{
    private static readonly ConcurrentDictionary<Type, Target> Known = new();
    private readonly Type[] parts;
    private Target? item;
    private Typed? typed;

    private Target(Type type)
    {
        Type? open = type.IsGenericType ? type.GetGenericTypeDefinition() : null;
        (Type, parts) = (type, type.IsArray ? [type.GetElementType()!] : type.GenericTypeArguments);
        IsWritable = open == typeof(Span<>) || open == typeof(Memory<>);
        Form = type.IsArray ? Form.Array
            : open == typeof(Span<>) || open == typeof(ReadOnlySpan<>) ? Form.Span
            : open == typeof(Memory<>) || open == typeof(ReadOnlyMemory<>) ? Form.Memory
            : open == typeof(Nullable<>) ? Form.Nullable
            : open?.Namespace is "Microsoft.ML.OnnxRuntime.Tensors" or "System.Numerics.Tensors" && open.Name is "Tensor`1" or "DenseTensor`1" ? Form.Tensor
            : type == typeof(OrtValue) || (type.Namespace == "OnnxBridge.Protos" && DataProtos.Contains(type.Name)) ? Form.Onnx
            : type.FullName == "Apache.Arrow.RecordBatch" ? Form.Arrow
            : type.IsSubclassOf(typeof(MulticastDelegate)) ? Form.Delegate
            : open is null || !IsSystems(type) ? Form.Other
            : open == typeof(KeyValuePair<,>) || type.IsAssignableTo(typeof(ITuple)) ? Form.Tuple
            : ItemOf(type) is not { } own ? Form.Other
            : parts.Length == 2 && own == typeof(KeyValuePair<,>).MakeGenericType(parts) ? Form.Dictionary
            : own == parts[0] ? Form.Collection
            : Form.Other;
    }

    public Type Type { get; }

    public Form Form { get; }

    public bool IsWritable { get; }

    /// <summary>The type of its items, or of a nullable's value.</summary>
    public Target Item => item ??= Of(parts[0]);

    public IEnumerable<Target> Parts => parts.Select(Of);

    /// <summary>The generic code for collections of this type's values.</summary>
    public Typed Typed => typed ??= (Typed)Activator.CreateInstance(typeof(Typed<>).MakeGenericType(Type))!;

    /// <summary>Whether a value of it is, or holds, an OrtValue or a proto.</summary>
    public bool HoldsOnnx => Form == Form.Onnx || Parts.Any(part => part.HoldsOnnx);

    private static string[] DataProtos => ["TensorProto", "SparseTensorProto", "SequenceProto", "MapProto", "OptionalProto"];

    public static Target Of(Type type) => Known.GetOrAdd(type, static type => new(type));

    public static bool IsSystems(Type type) => type.Namespace?.Split('.')[0] == "System";

    /// <summary>The T of the one <c>open&lt;T&gt;</c> that the type is or implements, which is by default IEnumerable.</summary>
    public static Type? ItemOf(Type type, Type? open = null) =>
        type.GetInterfaces().Append(type).Where(each => each.IsGenericType && each.GetGenericTypeDefinition() == (open ?? typeof(IEnumerable<>))).ToArray() is [var one]
            ? one.GenericTypeArguments[0]
            : null;

    /// <summary>The type as C# spells it.</summary>
    public static string Spelled(Type type) => type switch
    {
        { IsByRef: true } => Spelled(type.GetElementType()!),
        { IsArray: true } => $"{Spelled(type.GetElementType()!)}[{new string(',', type.GetArrayRank() - 1)}]",
        _ when System.Nullable.GetUnderlyingType(type) is { } inner => $"{Spelled(inner)}?",
        { IsGenericType: true, Name: ['V', ..] } when type.IsAssignableTo(typeof(ITuple)) => $"({string.Join(", ", type.GetGenericArguments().Select(Spelled))})",
        { IsGenericType: true } => $"{type.Name.Split('`')[0]}<{string.Join(", ", type.GetGenericArguments().Select(Spelled))}>",
        { Namespace: "System", IsGenericParameter: false } => type.Name switch
        {
            "Boolean" => "bool",
            "Single" => "float",
            "Int16" => "short",
            "Int32" => "int",
            "Int64" => "long",
            "UInt16" => "ushort",
            "UInt32" => "uint",
            "UInt64" => "ulong",
            "Byte" or "SByte" or "Char" or "Decimal" or "Double" or "Object" or "String" or "Void" => type.Name.ToLowerInvariant(),
            _ => type.Name,
        },
        _ => type.Name,
    };

    public override string ToString() => Spelled(Type);
}
