using System.Collections;
using System.Globalization;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;
using Microsoft.ML;
using Microsoft.ML.Calibrators;
using Microsoft.ML.Data;
using Microsoft.ML.Trainers;
using Microsoft.ML.Trainers.FastTree;
using Microsoft.ML.Transforms;

namespace OnnxBridge.MLNet;

/// <summary>Reads what a trained transformer holds, public or not, as JSON.</summary>
internal static class Parameters
{
    private const BindingFlags Any = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

    /// <summary>A path is members' names with dots between. A number picks an item, * takes them all, $kind gives <see cref="Kind"/>, $syntax <see cref="Expressions.Syntax"/>, and $floats the bytes of a list of floats in Base64.</summary>
    public static byte[] Read(object? root, string path)
    {
        using var json = new MemoryStream();
        using (var writer = new Utf8JsonWriter(json))
        {
            Write(root, path.Split('.', StringSplitOptions.RemoveEmptyEntries), writer);
        }

        return json.ToArray();
    }

    /// <summary>Throws NotSupportedException if this release of ML.NET has no such member.</summary>
    public static object? Member(object owner, string name)
    {
        for (Type? type = owner.GetType(); type is not null; type = type.BaseType)
        {
            switch (type.GetMember(name, MemberTypes.Field | MemberTypes.Property, Any))
            {
                case [FieldInfo field, ..]: return field.GetValue(owner);
                case [PropertyInfo property, ..]: return property.GetValue(owner);
            }
        }

        throw new NotSupportedException($"ML.NET's {owner.GetType().Name} has no {name}");
    }

    public static object? KeyValues(DataViewSchema.Column column) => column.Annotations.Schema.GetColumnOrNull("KeyValues") is { } values
        ? Interop.Generic.Call<object>(typeof(Parameters), nameof(Annotation), values.Type.RawType, column)
        : null;

    /// <summary>Classifies by public types, which the compiler checks, so that nothing is inferred from a missing private member.</summary>
    private static string Kind(object value) => value switch
    {
        OneToOneTransformerBase => "OneToOne",
        CalibratedModelParametersBase => "Calibrated",
        PlattCalibrator => "Platt",
        GamModelParametersBase => "Gam",
        LdSvmModelParameters => "LdSvm",
        LinearModelParameters => "Linear",
        TreeEnsembleModelParameters => "Trees",
        OneVersusAllModelParameters => "OneVersusAll",
        _ when Is(value, typeof(NormalizingTransformer.AffineNormalizerModelParameters<>)) => "Affine",
        _ when Is(value, typeof(NormalizingTransformer.BinNormalizerModelParameters<>)) => "Bin",
        _ when Is(value, typeof(NormalizingTransformer.CdfNormalizerModelParameters<>)) => "Cdf",
        _ => "",
    };

    private static bool Is(object value, Type generic) => value.GetType() is { IsGenericType: true } type && type.GetGenericTypeDefinition() == generic;

    private static object Annotation<T>(DataViewSchema.Column column)
    {
        T value = default!;
        column.Annotations.GetValue("KeyValues", ref value);
        return value!;
    }

    private static void Write(object? value, ReadOnlySpan<string> path, Utf8JsonWriter writer)
    {
        if (value is null)
        {
            writer.WriteNullValue();
        }
        else if (path is ["$floats"])
        {
            writer.WriteBase64StringValue(MemoryMarshal.AsBytes(((IEnumerable<float>)value).ToArray().AsSpan()));
        }
        else if (path is [not "*" and var name, .. var rest])
        {
            object? member = name == "$kind" ? Kind(value)
                : name == "$syntax" ? Expressions.Syntax(value)
                : int.TryParse(name, out int index) ? Items(value)!.ElementAt(index) : Member(value, name);
            Write(member, rest, writer);
        }
        else if (value is FileStream file)
        {
            // ApplyOnnxModel keeps its model in a file that is deleted on closing, which Windows lets nobody else open.
            byte[] content = new byte[file.Length];
            file.Position = 0;
            file.ReadExactly(content);
            writer.WriteBase64StringValue(content);
        }
        else if (Items(value) is { } items)
        {
            writer.WriteStartArray();
            foreach (object? item in items)
            {
                Write(item, path.IsEmpty ? path : path[1..], writer);
            }

            writer.WriteEndArray();
        }
        else
        {
            WriteScalar(value, writer);
        }
    }

    private static IEnumerable<object?>? Items(object value) => value switch
    {
        string => null,
        ITuple tuple => Enumerable.Range(0, tuple.Length).Select(index => tuple[index]),
        _ when value.GetType().Name == "ImmutableArray`1" && Member(value, "IsDefault") is true => [],

        // A VBuffer enumerates its array, which lacks a sparse vector's zeros and may have spare room at its end.
        _ when Is(value, typeof(VBuffer<>)) => ((IEnumerable)value.GetType().GetMethod(nameof(VBuffer<int>.DenseValues))!.Invoke(value, null)!).Cast<object?>(),
        IEnumerable items => items.Cast<object?>(),
        _ => null,
    };

    // NaN and the infinities are spelt as Python reads them. Any other object stands for itself by its text.
    private static void WriteScalar(object value, Utf8JsonWriter writer)
    {
        string text = Convert.ToString(value is float single ? (double)single : value, CultureInfo.InvariantCulture)!;
        if (value.GetType().IsPrimitive && value is not char)
        {
            writer.WriteRawValue(value is bool ? text.ToLowerInvariant() : text, skipInputValidation: true);
        }
        else
        {
            writer.WriteStringValue(text);
        }
    }
}
