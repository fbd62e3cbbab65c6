using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop;

/// <summary>The functions that Python calls by pointer. bridge/dotnet/wire.py describes what crosses.</summary>
public static unsafe class Exports
{
    private static readonly nint* Functions = MakeTable();

    private enum Operation
    {
        CountHandles, CreateValue, ReadValue, CopyValue, OpenSession, ReadMetadata, Run, AdoptValue, MLNet, EndProfiling,
        Providers, RunOptions, Terminate, MarkMainThread, EndRuns, ReadArray, MakeArray, Versions, LoadMLNet, Wrap,
    }

    private enum Outcome { Done, RuntimeFailed, Unsupported, Invalid, Failed, Interrupted, Ending }

    /// <summary>Set by OnnxBridge.MLNet, which is loaded on first use.</summary>
    internal static Action<Request, Reply>? MLNet { get; set; }

    /// <summary>The address of an array that holds the addresses of Call, Release, and the Invoke of wrapped members.</summary>
    public static long Table() => (long)Functions;

    private static nint* MakeTable()
    {
        var table = (nint*)NativeMemory.Alloc(3, (nuint)sizeof(nint));
        table[0] = (nint)(delegate* unmanaged<long*, nint*, long*, void>)&Call;
        table[1] = (nint)(delegate* unmanaged<long, void>)&Release;
        table[2] = (nint)(delegate* unmanaged<long*, nint*, double>)&Wrapping.Calls.Invoke;
        return table;
    }

    // An exception that left either of these would end the process.
    [UnmanagedCallersOnly]
    private static void Call(long* words, nint* buffers, long* destination)
    {
        Reply reply = Reply.Borrow();
        try
        {
            if (!Runs.Enter())
            {
                throw new OperationCanceledException();
            }

            Dispatch(new Request(words, buffers), reply);
            reply.Send((long)Outcome.Done, destination);
        }
        catch (Exception error)
        {
            reply.Discard();
            Outcome outcome = error switch
            {
                _ when Runs.MustEnd => Outcome.Ending,
                OperationCanceledException => Outcome.Interrupted,
                OnnxRuntimeException => Outcome.RuntimeFailed,
                NotSupportedException => Outcome.Unsupported,
                ArgumentException or ObjectDisposedException => Outcome.Invalid,
                _ => Outcome.Failed,
            };
            reply.Text(outcome == Outcome.Failed ? error.ToString() : error.Message);
            reply.Send((long)outcome, destination);
        }
        finally
        {
            reply.GiveBack();
            Runs.Leave();
        }
    }

    [UnmanagedCallersOnly]
    private static void Release(long handle)
    {
        try
        {
            if (Runs.Enter())
            {
                Handles.Release(handle);
            }
        }
        catch (Exception error)
        {
            Console.Error.WriteLine($"onnx-dotnet-bridge could not release a value: {error}");
        }
        finally
        {
            Runs.Leave();
        }
    }

    private static void Dispatch(Request request, Reply reply)
    {
        switch ((Operation)request.Word())
        {
            case Operation.Run:
                request.Handle<Session>().Run(request, reply);
                break;
            case Operation.CountHandles:
                reply.Word(Handles.Count);
                break;
            case Operation.CreateValue:
                reply.Hand(ValueReader.Read(request));
                break;
            case Operation.ReadValue:
                ValueWriter.WriteBorrowed(request.Handle<OrtValue>(), reply);
                break;
            case Operation.CopyValue:
                reply.Hand(TestData.Containers.Copy(request.Handle<OrtValue>()));
                break;
            case Operation.AdoptValue:
                reply.Hand(Handles.Adopt(take: request.Word() != 0, handle: request.Word()));
                break;
            case Operation.OpenSession:
                Session.Open(request, reply);
                break;
            case Operation.ReadMetadata:
                request.Handle<Session>().WriteMetadata(reply);
                break;
            case Operation.EndProfiling:
                request.Handle<Session>().EndProfiling(reply);
                break;
            case Operation.Providers:
                reply.Text(string.Join(' ', OrtEnv.Instance().GetAvailableProviders()));
                break;
            case Operation.RunOptions:
                reply.Hand(Options.ForRun(request));
                break;
            case Operation.Terminate:
                Runs.Terminate(request.Optional<RunOptions>());
                break;
            case Operation.MarkMainThread:
                Runs.MarkMainThread();
                break;
            case Operation.EndRuns:
                Runs.End();
                break;
            case Operation.ReadArray:
                ClrArrays.Write(request.Handle<Handles.Reference>().Value, reply);
                break;
            case Operation.MakeArray:
                reply.Hand(new Handles.Reference(ClrArrays.From(request.Handle<OrtValue>(), request.Int())));
                break;
            case Operation.Versions:
                Array.ForEach([Environment.Version.ToString(), Hosting.ManagedVersion(), Hosting.NativeVersion()], reply.Text);
                break;
            case Operation.LoadMLNet:
                reply.Text(Hosting.LoadMLNet(request.Text().Split('\0')));
                break;
            case Operation.Wrap:
                Wrapping.Calls.Serve(request, reply);
                break;
            case Operation.MLNet when MLNet is not null:
                MLNet(request, reply);
                break;
            default:
                throw new InvalidOperationException("the Python package and its .NET libraries are of different builds");
        }
    }
}
