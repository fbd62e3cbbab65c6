using Microsoft.ML;
using Microsoft.ML.Transforms.Text;

namespace OnnxBridge.Fixtures;

/// <summary>Pipelines on messy text, and the predictors that read n-gram counts without a dense matrix.</summary>
public static class Texts
{
    public static IEnumerable<Fixture> All(MLContext ml, string root)
    {
        TransformsCatalog t = ml.Transforms;
        IEstimator<ITransformer> Keys() => t.Text.TokenizeIntoWords("Words", "Messy").Append(t.Conversion.MapValueToKey("Words"));
        IEstimator<ITransformer> Characters() => t.Text.TokenizeIntoCharactersAsKeys("Characters", "Messy");
        IEstimator<ITransformer> Features() => t.Text.FeaturizeText("Counts", "Messy").Append(t.Categorical.OneHotEncoding("Hot", "Colour"))
            .Append(t.Concatenate("Features", "Hot", "Counts")).Append(t.NormalizeMinMax("Features"));

        yield return new("text_skip_trigrams", "ProduceNgrams(ngramLength: 3, skipLength: 2)", "Messy",
            Keys().Append(t.Text.ProduceNgrams("Out", "Words", ngramLength: 3, skipLength: 2)));
        yield return new("text_long_ngrams", "ProduceNgrams(ngramLength: 6, skipLength: 1), of characters", "Messy",
            Characters().Append(t.Text.ProduceNgrams("Out", "Characters", ngramLength: 6, skipLength: 1, maximumNgramsCount: 300)));
        yield return new("text_word_characters", "TokenizeIntoCharactersAsKeys, of words", "Messy",
            t.Text.TokenizeIntoWords("Words", "Messy").Append(t.Text.TokenizeIntoCharactersAsKeys("Out", "Words")));
        yield return new("text_two_columns", "FeaturizeText, of two columns, without punctuation", "Messy Text", t.Text.FeaturizeText(
            "Out", new TextFeaturizingEstimator.Options { KeepPunctuations = false }, "Messy", "Text"));
        yield return new("text_stop_words", "FeaturizeText, of two columns, without stop words", "Messy Text Flag", t.Text.FeaturizeText(
            "Features", new TextFeaturizingEstimator.Options { StopWordsRemoverOptions = new StopWordsRemovingEstimator.Options() }, "Messy", "Text")
            .Append(ml.BinaryClassification.Trainers.AveragedPerceptron("Flag")));
        yield return new("text_linear", "FeaturizeText and a category, into SdcaLogisticRegression", "Messy Colour Flag",
            Features().Append(ml.BinaryClassification.Trainers.SdcaLogisticRegression("Flag", maximumNumberOfIterations: 5)));
        yield return new("text_classes", "FeaturizeText and a category, into LbfgsMaximumEntropy", "Messy Colour Kind",
            Features().Append(t.Conversion.MapValueToKey("Label", "Kind")).Append(ml.MulticlassClassification.Trainers.LbfgsMaximumEntropy(l1Regularization: 0)));
        yield return new("text_trees", "FeaturizeText and a category, into FastTree", "Messy Colour Flag",
            Features().Append(ml.BinaryClassification.Trainers.FastTree("Flag", numberOfTrees: 5)));
    }
}
