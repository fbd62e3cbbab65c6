// Decodes and resizes pictures as a C# program would, and writes their RGBA bytes to standard output.
// Each line of standard input has, between tabs: a file, a width, a height, a filter and a framing.
using SkiaSharp;

using var output = Console.OpenStandardOutput();
while (Console.ReadLine()?.Split('\t') is [var path, var wide, var high, var filter, var framing])
{
    var (width, height) = (int.Parse(wide), int.Parse(high));
    var sampling = filter switch
    {
        "nearest" => new SKSamplingOptions(SKFilterMode.Nearest),
        "linear" => new SKSamplingOptions(SKFilterMode.Linear),
        "mipmap" => new SKSamplingOptions(SKFilterMode.Linear, SKMipmapMode.Linear),
        "mitchell" => new SKSamplingOptions(SKCubicResampler.Mitchell),
        _ => new SKSamplingOptions(SKCubicResampler.CatmullRom),
    };
    using var decoded = SKBitmap.Decode(path);
    using var image = SKImage.FromBitmap(decoded);
    var (across, down) = ((float)width / image.Width, (float)height / image.Height);
    var (larger, smaller) = (Math.Max(across, down), Math.Min(across, down));
    var (scaleX, scaleY) = framing switch
    {
        "stretch" => (across, down),
        "letterbox" => (smaller, smaller),
        "zoom" => (larger * 256 / 224, larger * 256 / 224),
        _ => (larger, larger),
    };
    var size = new SKSize(image.Width * scaleX, image.Height * scaleY);
    var corner = framing == "corner" ? SKPoint.Empty : new SKPoint((width - size.Width) / 2, (height - size.Height) / 2);

    using var bitmap = new SKBitmap(width, height, SKColorType.Rgba8888, SKAlphaType.Premul);
    using var canvas = new SKCanvas(bitmap);
    canvas.Clear(SKColors.Black);
    canvas.DrawImage(image, SKRect.Create(corner, size), sampling);
    output.Write(bitmap.GetPixelSpan());
}
