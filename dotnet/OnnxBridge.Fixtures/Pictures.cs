using Microsoft.ML;
using Microsoft.ML.Data;
using static Microsoft.ML.Transforms.Image.ImagePixelExtractingEstimator;
using static Microsoft.ML.Transforms.Image.ImageResizingEstimator;

namespace OnnxBridge.Fixtures;

/// <summary>Pipelines that read pictures, or that hold an ONNX network.</summary>
public static class Pictures
{
    private static readonly string[] Kinds = ["red", "green", "blue"];

    public static IEnumerable<Fixture> All(MLContext ml, string root)
    {
        TransformsCatalog t = ml.Transforms;
        string folder = Directory.CreateDirectory(Path.Combine(root, "pictures")).FullName;
        Draw(folder);
        string Network(string name, long opset, long batch, params long[] shape) => Networks.Write(Path.Combine(root, $"{name}.onnx"), opset, batch, shape);
        IEstimator<ITransformer> Load(string name) => t.LoadImages(name, folder, "Picture");
        IEstimator<ITransformer> Classify(IEstimator<ITransformer> features, string name) => t.Conversion.MapValueToKey("Label", "Kind").Append(features)
            .Append(ml.MulticlassClassification.Trainers.LbfgsMaximumEntropy("Label", name, l1Regularization: 0))
            .Append(t.Conversion.MapKeyToValue("PredictedLabel"));
        IEstimator<ITransformer> Apply(string file) => t.ApplyOnnxModel("features", "data", file);

        const string columns = "Picture Kind";
        yield return new("pictures_network", "`LoadImages`, `ResizeImages`, `ExtractPixels`, `ApplyOnnxModel`, a trainer", columns, data => Classify(
            Load("data").Append(t.ResizeImages("data", 8, 6)).Append(t.ExtractPixels("data", offsetImage: 117, scaleImage: 1 / 64f))
                .Append(Apply(Network("any_batch", 13, -1, 3, 6, 8))), "features").Fit(data));
        yield return new("pictures_batch_of_one", "The same, with a network of opset 8 that takes one picture", columns, data => Classify(
            Load("Image").Append(t.ResizeImages("Small", 8, 6, "Image", ResizingKind.IsoPad))
                .Append(t.ExtractPixels("data", "Small", orderOfExtraction: ColorsOrder.ABGR, scaleImage: 1 / 255f))
                .Append(Apply(Network("one_picture", 8, 1, 3, 6, 8))), "features").Fit(data));
        yield return new("pictures_interleaved", "`ExtractPixels` of interleaved bytes with alpha", "Picture",
            Load("Picture").Append(t.ResizeImages("Picture", 5, 4, resizing: ResizingKind.Fill))
                .Append(t.ExtractPixels("Pixels", "Picture", ColorBits.All, ColorsOrder.AGBR, interleavePixelColors: true, outputAsFloatArray: false)));
        yield return new("pictures_gray_and_numbers", "`ConvertToGrayscale`, one colour, and other features", "Picture X Kind", Classify(
            t.NormalizeMinMax("X").Append(Load("Image")).Append(t.ConvertToGrayscale("Image")).Append(t.ResizeImages("Image", 4, 4, cropAnchor: Anchor.Left))
                .Append(t.ExtractPixels("Pixels", "Image", ColorBits.Green, scaleImage: 1 / 255f)).Append(t.Concatenate("Features", "Pixels", "X")), "Features"));
        IDataView Loaded(IDataView data) => Load("Picture").Fit(data).Transform(data);
        yield return new("pictures_in_memory", "`ResizeImages` of an `MLImage` input", columns, data => Classify(
            t.ResizeImages("Small", 4, 4, "Picture").Append(t.ExtractPixels("Pixels", "Small", scaleImage: 1 / 255f)), "Pixels").Fit(Loaded(data)))
        {
            Save = (model, data, path) => ml.Model.Save(model, ml.Transforms.SelectColumns("Picture", "Kind").Fit(Loaded(data)).Transform(Loaded(data)).Schema, path),
        };
        yield return new("network_on_numbers", "`ApplyOnnxModel` of opset 18 on numbers", "X Target", data => t.Concatenate("data", "X", "X")
            .Append(Apply(Network("numbers", 18, -1, 2))).Append(ml.Regression.Trainers.OnlineGradientDescent("Target", "features")).Fit(data));
    }

    /// <summary>The path of one of the pictures, from the folder of a pipeline or from that of the pictures.</summary>
    internal static string PathFor(string kind, float x) => PathOf(((int)(Math.Abs(x) * 1000 % 10) * Kinds.Length) + (kind.Sum(letter => letter) % Kinds.Length));

    private static string PathOf(int number) => $"../pictures/{KindOf(number)}/{number}.{(number % 4 == 0 ? "jpg" : "png")}";

    private static string KindOf(int number) => Kinds[number % Kinds.Length];

    /// <summary>Noise in which one colour is strong, in several sizes. Some pictures are partly transparent.</summary>
    private static void Draw(string folder)
    {
        var random = new Random(1);
        for (int number = 0; number < 30; number++)
        {
            (int width, int height) = number == 1 ? (8, 6) : (random.Next(5, 20), random.Next(5, 20));
            byte[] pixels = new byte[width * height * 4];
            for (int at = 0; at < pixels.Length; at++)
            {
                pixels[at] = (byte)(at % 4 == 3 ? (number % 5 == 0 ? 230 : 255) : random.Next(130) + (at % 4 == number % Kinds.Length ? 100 : 0));
            }

            Directory.CreateDirectory(Path.Combine(folder, KindOf(number)));
            using MLImage picture = MLImage.CreateFromPixels(width, height, MLPixelFormat.Rgba32, pixels);
            picture.Save(Path.GetFullPath(PathOf(number), folder));
        }
    }
}
