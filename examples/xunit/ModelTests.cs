using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using Xunit;

public class ModelTests
{
    public static IEnumerable<object[]> Cases => OnnxTestCase.Discover("cases");
    [Theory, MemberData(nameof(Cases))]
    public void GivesTheExpectedOutputs(string folder)
    {
        var testCase = OnnxTestCase.Load(folder);
        using var session = new InferenceSession(testCase.ModelPath);
        testCase.Verify(session);
    }
}
