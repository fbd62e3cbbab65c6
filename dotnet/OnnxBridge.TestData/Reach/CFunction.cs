using System.Runtime.InteropServices;

namespace OnnxBridge.TestData.Reach;

/// <summary>
/// A function of ONNX Runtime's C API, found on first use. Every parameter of those that we call is a pointer,
/// a size or an enum, and so passes as one machine word.
/// </summary>
internal sealed unsafe class CFunction(string name)
{
    private static readonly CFunction GetErrorCode = new("GetErrorCode");
    private static readonly CFunction GetErrorMessage = new("GetErrorMessage");
    private static readonly CFunction ReleaseStatus = new("ReleaseStatus");
    private nint address;

    private nint Address => address != 0 ? address : address = Internals.Function(name);

    /// <summary>Calls a function that returns nothing.</summary>
    public void Release(nint handle) => ((delegate* unmanaged[Stdcall]<nint, void>)Address)(handle);

    /// <summary>Calls a function whose last parameter is its result: a pointer, a size or a non-negative int.</summary>
    public nint Get(nint a)
    {
        nint result = 0;
        Check(((delegate* unmanaged[Stdcall]<nint, nint*, nint>)Address)(a, &result));
        return result;
    }

    public nint Get(nint a, nint b)
    {
        nint result = 0;
        Call(a, b, (nint)(&result));
        return result;
    }

    public void Call(nint a, nint b) => Check(((delegate* unmanaged[Stdcall]<nint, nint, nint>)Address)(a, b));

    public void Call(nint a, nint b, nint c) =>
        Check(((delegate* unmanaged[Stdcall]<nint, nint, nint, nint>)Address)(a, b, c));

    public void Call(nint a, nint b, nint c, nint d) =>
        Check(((delegate* unmanaged[Stdcall]<nint, nint, nint, nint, nint>)Address)(a, b, c, d));

    public void Call(nint a, nint b, nint c, nint d, nint e) =>
        Check(((delegate* unmanaged[Stdcall]<nint, nint, nint, nint, nint, nint>)Address)(a, b, c, d, e));

    public void Call(nint a, nint b, nint c, nint d, nint e, nint f, nint g) =>
        Check(((delegate* unmanaged[Stdcall]<nint, nint, nint, nint, nint, nint, nint, nint>)Address)(a, b, c, d, e, f, g));

    public void Call(nint a, nint b, nint c, nint d, nint e, nint f, nint g, nint h) =>
        Check(((delegate* unmanaged[Stdcall]<nint, nint, nint, nint, nint, nint, nint, nint, nint>)Address)(a, b, c, d, e, f, g, h));

    private static void Check(nint status)
    {
        if (status == 0)
        {
            return;
        }

        int code = ((delegate* unmanaged[Stdcall]<nint, int>)GetErrorCode.Address)(status);
        string? message = Marshal.PtrToStringUTF8(((delegate* unmanaged[Stdcall]<nint, nint>)GetErrorMessage.Address)(status));
        ReleaseStatus.Release(status);
        throw Internals.Failure(code, message ?? "");
    }
}
