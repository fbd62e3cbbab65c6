using System.Reflection;
using Google.Protobuf;
using OnnxBridge.Protos;

namespace OnnxBridge.Interop;

/// <summary>The one <see cref="IOnnxEngine"/> of a user's library.</summary>
public sealed class UserEngine(Type type)
{
    private readonly IOnnxEngine engine = (IOnnxEngine)Activator.CreateInstance(type)!;

    /// <summary>The library's public classes that implement the interface.</summary>
    public static Type[] Candidates(Assembly library) =>
        Array.FindAll(library.GetExportedTypes(), type => !type.IsAbstract && type.IsAssignableTo(typeof(IOnnxEngine)));

    /// <summary>The engine's own exception, without the wrappers that reflection and tasks put around it.</summary>
    public static Exception Cause(Exception error) => error switch
    {
        TargetInvocationException { InnerException: { } inner } => Cause(inner),
        // A failure among several exceptions must not pass for a refusal.
        AggregateException { InnerExceptions: [var first, ..] all } =>
            all.Select(Cause).FirstOrDefault(cause => cause is not NotSupportedException) ?? Cause(first),
        _ => error,
    };

    /// <summary>The outputs called <paramref name="wanted"/>, with null for each that the engine did not give.</summary>
    public object?[] Run(string modelPath, string[] names, object[] values, string[] wanted)
    {
        var inputs = names.Zip(values).ToDictionary(input => input.First, input => (IMessage)input.Second);
        IReadOnlyDictionary<string, IMessage>? outputs = engine.Run(modelPath, inputs);
        return Array.ConvertAll(wanted, name => (object?)outputs?.GetValueOrDefault(name));
    }
}
