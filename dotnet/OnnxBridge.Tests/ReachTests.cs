using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.Loader;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;
using OnnxBridge.Tests.Loading;

namespace OnnxBridge.Tests;

/// <summary>Each use of ONNX Runtime's private members and C table, on the release that we ship.</summary>
public unsafe class ReachTests
{
    private static readonly ValueSpec OptionalFloats = new(OnnxValueType.ONNX_TYPE_OPTIONAL, Inner: ValueSpec.Tensor(ElementType.Float32));

    [Theory]
    [InlineData(17, 5)]
    [InlineData(22, 3)]
    [InlineData(23, 3)]
    [InlineData(24, 5)]
    [InlineData(25, 2)]
    [InlineData(26, 2)]
    public void NarrowTensorsKeepTheirTypeAndMemory(int number, long bytesOfFive)
    {
        var type = (ElementType)number;
        byte* data = stackalloc byte[8];
        using OrtValue tensor = Tensors.Over(type, [5], (nint)data);
        using InferenceSession session = TinyModels.PassThrough(ValueSpec.Tensor(type));
        using OrtValue result = Sessions.Run(session, null, ["y"], [tensor], ["y"])[0];

        TensorView view = TensorView.Of(result);
        Assert.Equal((type, bytesOfFive, (nint)data), (view.Type, view.Bytes, view.Data));
        Assert.Equal(type, NativeTypes.OfInput(session, 0).Element);
    }

    [Fact]
    public void AnEmptyOptionalPassesThroughASession()
    {
        using OrtValue empty = Containers.EmptyOptional();
        using InferenceSession session = TinyModels.PassThrough(OptionalFloats);
        using OrtValue result = Sessions.Run(session, null, ["y"], [empty], ["y"])[0];
        Assert.True(result.IsEmptyOptional());
    }

    [Fact]
    public void TheStockRunRefusesOurEmptyOptionalWithoutCrashing()
    {
        using OrtValue empty = Containers.EmptyOptional();
        using InferenceSession session = TinyModels.PassThrough(OptionalFloats);
        using var options = new RunOptions();
        var error = Assert.Throws<OnnxRuntimeException>(() => session.Run(options, ["y"], [empty], ["y"]));
        Assert.Contains("type", error.Message);
    }

    [Fact]
    public void AFailureOfTheCTableIsTheStockException()
    {
        using OrtValue wrong = OrtValue.CreateTensorValueFromMemory<int>([1], [1]);
        using InferenceSession session = TinyModels.PassThrough(OptionalFloats);
        var error = Assert.Throws<OnnxRuntimeException>(() => Sessions.Run(session, null, ["y"], [wrong], ["y"]));
        Assert.StartsWith("[ErrorCode:InvalidArgument]", error.Message);
    }

    [Fact]
    public void ASparseTensorKeepsItsValuesAndIndices()
    {
        using OrtValue values = OrtValue.CreateTensorValueFromMemory<double>([1.5, 2.5], [2]);
        using OrtValue sparse = NativeTensors.Sparse([2, 3], values, [1, 4]);
        (OrtValue found, long[] indices) = NativeTensors.ReadSparse(sparse);
        using (found)
        {
            Assert.Equal([1.5, 2.5], found.GetTensorDataAsSpan<double>().ToArray());
            Assert.Equal([1, 4], indices);
        }
    }

    [Fact]
    public void AMovedValueOutlivesTheDisposalOfItsOldObject()
    {
        var old = OrtValue.CreateTensorValueFromMemory<int>([7], [1]);
        using OrtValue moved = Internals.Move(old);
        old.Dispose();
        Assert.Equal(7, moved.GetTensorDataAsSpan<int>()[0]);
        Assert.Throws<OnnxRuntimeException>(() => old.GetTensorTypeAndShape());
    }

    [Fact]
    public void AMissingFunctionNamesTheRelease()
    {
        var error = Assert.Throws<NotSupportedException>(() => new CFunction("NoSuchFunction").Get(0));
        Assert.Contains($"ONNX Runtime {OrtEnv.Instance().GetVersionString()}", error.Message);
    }
}

/// <summary>The package on the real ONNX Runtime, in a copy of its managed assembly whose private members have other names.</summary>
public class RenamedMembersTests
{
    private const string All = "_handle _disposed _nativeHandle api_ set_OnnxType tensorElementTypeInfoMap GetDictionaryKeys";

    [Theory]
    [InlineData(All)]
    [InlineData("_handle")]
    [InlineData("_disposed")]
    [InlineData("set_OnnxType")]
    public void OrdinaryTensorsSequencesAndMapsVerify(string members) => new Release(members).Run(VerifyOrdinaryCases);

    [Fact]
    public void SpecialFeaturesFailByName() => new Release(All).Run(UseSpecialFeatures);

    private static void VerifyOrdinaryCases()
    {
        string[] cases =
        [
            "initializer_bool", "initializer_string", "strings_not_utf8", "uint16_stand_ins", "sequence_input", "sequence_made_empty",
            "sequence_of_strings", "map_input_int64", "map_input_string", "map_output_int64", "map_output_string",
        ];
        foreach (OnnxTestCase testCase in cases.Select(Own))
        {
            using var session = new InferenceSession(testCase.ModelPath);
            testCase.Verify(session);
            using OnnxTestDataSet dataSet = testCase.OpenDataSet(0);
            Assert.All(dataSet.Outputs.Values, value => OnnxComparer.AssertAgree(value, value));
        }

        using var scratch = new Scratch();
        var wrong = OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(1, 2), Scratch.Floats("x", 1, 2), Scratch.Floats("x", 1, 3)));
        using InferenceSession passThrough = wrong.OpenSession();
        Assert.Contains("1 of 2 elements differ", Assert.Throws<OnnxMismatchException>(() => wrong.Verify(passThrough)).Message);
    }

    private static void UseSpecialFeatures()
    {
        string lacking = $", which ONNX Runtime {OrtEnv.Instance().GetVersionString()} does not have";
        OnnxTestCase optional = Own("optional_tensor");
        using InferenceSession session = optional.OpenSession();
        Assert.EndsWith("OrtValue._handle" + lacking, Assert.Throws<OnnxTestDataException>(() => optional.Verify(session)).Message);

        using var scratch = new Scratch();
        int float8 = (int)ElementType.Float8E4M3FN;
        var narrow = OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(float8, 1), new() { DataType = float8, Dims = { 1 }, Int32Data = { 56 } }));
        Assert.EndsWith("tensorElementTypeInfoMap" + lacking, Assert.Throws<NotSupportedException>(() => narrow.OpenSession()).Message);
        Assert.EndsWith("CreateTensorWithDataAsOrtValue" + lacking, Assert.Throws<OnnxTestDataException>(() => narrow.OpenDataSet(0)).Message);

        using OrtValue values = OrtValue.CreateTensorValueFromMemory<float>([1], [1]);
        Assert.EndsWith("CreateSparseTensorAsOrtValue" + lacking, Assert.Throws<NotSupportedException>(() => NativeTensors.Sparse([2], values, [1])).Message);
    }

    private static OnnxTestCase Own(string name) => OnnxTestCase.Load(Path.Join(Scratch.OwnCases, name));

    /// <summary>Holds the altered ONNX Runtime, and its own copies of the package and of these tests.</summary>
    private sealed class Release(string members) : AssemblyLoadContext
    {
        public void Run(Action test)
        {
            var copy = (MethodInfo)LoadFromAssemblyPath(typeof(Release).Assembly.Location).ManifestModule.ResolveMethod(test.Method.MetadataToken)!;
            copy.CreateDelegate<Action>()();
            Assembly runtime = Assert.Single(Assemblies, assembly => assembly.FullName == typeof(OrtValue).Assembly.FullName);
            Assert.DoesNotContain(runtime.GetType(typeof(OrtValue).FullName!)!.GetTypeInfo().DeclaredMembers, member => members.Split().Contains(member.Name));
        }

        protected override Assembly? Load(AssemblyName name) =>
            name.Name == typeof(OrtValue).Assembly.GetName().Name ? LoadFromStream(new MemoryStream(Renamed()))
            : name.Name == typeof(OnnxTestCase).Assembly.GetName().Name ? LoadFromAssemblyPath(typeof(OnnxTestCase).Assembly.Location)
            : null;

        // An assembly refers to its own members by number, so it still works when the first letter of a name changes.
        private byte[] Renamed()
        {
            byte[] image = File.ReadAllBytes(typeof(OrtValue).Assembly.Location);
            using var file = new PEReader(new MemoryStream(image));
            MetadataReader metadata = file.GetMetadataReader();
            int strings = file.PEHeaders.MetadataStartOffset + metadata.GetHeapMetadataOffset(HeapIndex.String);
            ILookup<string, StringHandle> names = metadata.FieldDefinitions.Select(field => metadata.GetFieldDefinition(field).Name)
                .Concat(metadata.MethodDefinitions.Select(method => metadata.GetMethodDefinition(method).Name))
                .ToLookup(name => metadata.GetString(name));
            foreach (string member in members.Split())
            {
                Assert.NotEmpty(names[member]);
                foreach (StringHandle name in names[member])
                {
                    image[strings + metadata.GetHeapOffset(name)] = (byte)'Z';
                }
            }

            return image;
        }
    }
}
