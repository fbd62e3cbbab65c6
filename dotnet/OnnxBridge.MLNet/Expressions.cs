using System.Collections;
using System.Globalization;
using System.Reflection;
using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Transforms;
using static OnnxBridge.MLNet.Parameters;

namespace OnnxBridge.MLNet;

/// <summary>Has ML.NET parse an Expression column again, since the transformer keeps only the text and compiled code.</summary>
internal static class Expressions
{
    /// <summary>
    /// The tree that ML.NET compiles, with its types resolved and its constants folded. Each node is
    /// [kind, detail, the type that it computes, the type that it is converted to, operands].
    /// </summary>
    public static object?[] Syntax(object column)
    {
        MethodInfo typeOf = Method(typeof(ITransformer).Assembly.GetType("Microsoft.ML.Data.ColumnTypeExtensions"), "PrimitiveTypeFromKind");
        DataViewType[] types = [.. List(column, "InputKinds").Select(kind => (DataViewType)typeOf.Invoke(null, [kind])!)];

        // With no vector column named, the parameters stay in the order of the input columns.
        object?[] arguments = [new MLContext(), Member(column, "Expression"), -1, types, null];
        object lambda = Method(typeof(ExpressionEstimator), "ParseAndBindLambda").Invoke(null, arguments)!;
        return Node(Part(lambda, "Expr"));
    }

    private static object?[] Node(object node)
    {
        string kind = Text(node, "Kind"), type = Text(node, "ExprType");
        object?[] Made(string name, object? detail, params object[] operands) =>
            [name, detail, Text(node, "SrcKind"), type, operands.Select(Node).ToArray()];

        if (Member(node, "ExprValue") is { } value)
        {
            string text = Convert.ToString(value is float single ? (double)single : value, CultureInfo.InvariantCulture)!;
            return ["Constant", text, type, type, Array.Empty<object>()];
        }

        return kind switch
        {
            "Ident" when Part(node, "Referent") is var referent && Text(referent, "Kind") == "Param" => Made("Column", Member(referent, "Index")),
            "Ident" => Made("Local", Member(node, "Value")),
            "With" => Made(kind, Part(node, "Local.Name"), Part(node, "Local.Value"), Part(node, "Body")),
            "UnaryOp" => Made("Operator", Text(node, "Op"), Part(node, "Arg")),
            "BinaryOp" when Member(node, "ReduceToLeft") is true => Made("Same", null, Part(node, "Left")),
            "BinaryOp" when Member(node, "ReduceToRight") is true => Made("Same", null, Part(node, "Right")),
            "BinaryOp" => Made("Operator", Text(node, "Op"), Part(node, "Left"), Part(node, "Right")),
            "Conditional" => Made(kind, null, Part(node, "Cond"), Part(node, "Left"), Part(node, "Right")),
            "Compare" => Made(kind, Comparisons(node), List(node, "Operands.Items")),
            "Call" => Made(kind, Part(node, "Head.Value"), List(node, "Args.Items")),
            _ => throw new NotSupportedException($"Its expression has a {kind} node, which has no translation"),
        };
    }

    /// <summary>The ONNX name of each comparison in a chain such as a &lt; b &lt;= c, or NotEqual.</summary>
    private static string[] Comparisons(object node) => [.. List(node, "Operands.Delimiters").Select(token =>
        (Text(node, "Op"), Part(token, "Kind").Equals(Part(node, "TidStrict"))) switch
        {
            ("IncrChain", var strict) => strict ? "Less" : "LessOrEqual",
            ("DecrChain", var strict) => strict ? "Greater" : "GreaterOrEqual",
            (var name, _) => name,
        })];

    private static MethodInfo Method(Type? owner, string name) =>
        owner?.GetMethod(name, BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic)
        ?? throw new NotSupportedException($"ML.NET has no {name}");

    private static object Part(object owner, string path) => path.Split('.').Aggregate(owner, (part, name) => Member(part, name)!);

    private static string Text(object owner, string path) => Part(owner, path).ToString()!;

    private static object[] List(object owner, string path) => [.. ((IEnumerable)Part(owner, path)).Cast<object>()];
}
