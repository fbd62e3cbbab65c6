using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop;

/// <summary>An InferenceSession whose inputs and outputs Python names by their place in its signature.</summary>
internal sealed class Session(InferenceSession managed) : IDisposable
{
    private readonly string[] inputs = [.. managed.InputNames, .. managed.OverridableInitializerMetadata.Keys];
    private readonly string[] outputs = [.. managed.OutputNames];
    private SmallInputs? idleInputs = new(managed.InputNames.Count + managed.OverridableInitializerMetadata.Count);
    private bool lent;

    /// <summary>The managed session, for code that may dispose it or keep it too long.</summary>
    public InferenceSession Lend()
    {
        lent = true;
        return managed;
    }

    /// <summary>Replies with the session, and the names and types of its inputs, overridable initializers and outputs.</summary>
    public static void Open(Request request, Reply reply)
    {
        using var options = new SessionOptions();
        Options.Apply(request, options);
        InferenceSession managed = request.Word() == 0
            ? Sessions.Open(request.Text(), options)
            : Sessions.Open(request.Bytes().ToArray(), options);
        reply.Hand(new Session(managed));
        WriteSignature(managed, managed.InputNames, NativeTypes.OfInput, reply);
        WriteSignature(managed, [.. managed.OverridableInitializerMetadata.Keys], NativeTypes.OfInitializer, reply);
        WriteSignature(managed, managed.OutputNames, NativeTypes.OfOutput, reply);
    }

    public void WriteMetadata(Reply reply)
    {
        ThrowIfDisposed();
        ModelMetadata metadata = managed.ModelMetadata;
        Array.ForEach([metadata.ProducerName, metadata.GraphName, metadata.Domain, metadata.Description, metadata.GraphDescription], reply.Text);
        reply.Word(metadata.Version);
        reply.Word(metadata.CustomMetadataMap.Count);
        foreach ((string key, string value) in metadata.CustomMetadataMap)
        {
            reply.Text(key);
            reply.Text(value);
        }
    }

    public void EndProfiling(Reply reply)
    {
        ThrowIfDisposed();
        reply.Text(managed.EndProfiling());
    }

    public void Run(Request request, Reply reply)
    {
        ThrowIfDisposed();
        RunOptions options = request.Optional<RunOptions>() ?? Runs.Default;
        bool handOver = request.Word() != 0;
        string[] outputNames = Names(request, outputs), inputNames = Names(request, inputs);
        OrtValue?[]? targets = request.Word() == 0 ? null : Targets(request, outputNames.Length);
        var values = new OrtValue[inputNames.Length];
        var made = new OrtValue?[inputNames.Length];
        OrtValue[] results = [];
        int written = 0;
        SmallInputs? small = handOver ? null : Interlocked.Exchange(ref idleInputs, null);
        try
        {
            for (int index = 0; index < values.Length; index++)
            {
                var tag = (Tag)request.Word();
                values[index] = tag == Tag.Existing ? request.Handle<OrtValue>()
                    : small?.TryRead(index, tag, request) ?? (made[index] = ValueReader.Read(tag, request));
            }

            results = Sessions.Run(managed, options, inputNames, values, outputNames, targets);
            while (written < results.Length)
            {
                OrtValue result = results[written++];
                if (targets?[written - 1] is not null)
                {
                    result.Dispose();
                }
                else if (handOver)
                {
                    ValueWriter.HandOver(result, reply, [.. values, .. targets?.OfType<OrtValue>() ?? []]);
                }
                else
                {
                    ValueWriter.WriteOwned(result, reply, values);
                }
            }
        }
        catch (OnnxRuntimeException) when (Runs.WasInterrupted(options))
        {
            throw new OperationCanceledException();
        }
        finally
        {
            while (written < results.Length)
            {
                results[written++].Dispose();
            }

            foreach (OrtValue? value in made)
            {
                value?.Dispose();
            }

            if (small is not null)
            {
                Volatile.Write(ref idleInputs, small);
            }
        }
    }

    public void Dispose()
    {
        idleInputs?.Dispose();
        managed.Dispose();
        if (lent)
        {
            Internals.Bury(managed);
        }
    }

    private void ThrowIfDisposed()
    {
        if (lent && Internals.IsDisposed(managed))
        {
            throw new ArgumentException("the session's .clr was disposed, though it is only borrowed: open a new session");
        }
    }

    private static OrtValue?[] Targets(Request request, int count) => [.. Enumerable.Range(0, count).Select(_ => request.Optional<OrtValue>())];

    private static string[] Names(Request request, string[] all)
    {
        string[] names = new string[request.Int()];
        for (int index = 0; index < names.Length; index++)
        {
            names[index] = all[request.Int()];
        }

        return names;
    }

    private static void WriteSignature(
        InferenceSession session, IReadOnlyList<string> names, Func<InferenceSession, int, ValueSpec> typeOf, Reply reply)
    {
        reply.Word(names.Count);
        for (int index = 0; index < names.Count; index++)
        {
            reply.Text(names[index]);
            ValueWriter.WriteType(typeOf(session, index), reply);
        }
    }
}
