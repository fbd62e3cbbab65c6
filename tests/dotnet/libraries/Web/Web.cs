using Microsoft.Extensions.Logging;

namespace Web;

public static class Code
{
    public static void Log(string text)
    {
        using ILoggerFactory factory = LoggerFactory.Create(builder => builder.AddSimpleConsole());
        factory.CreateLogger("Web").LogInformation("{Text}", text);
    }
}
