namespace Exported;

/// <summary>A row of the benchmark's table. A pipeline reads only some of the columns.</summary>
public sealed class Trip
{
    public string Vendor { get; set; } = "";

    public string Payment { get; set; } = "";

    public string Zone { get; set; } = "";

    public float Passengers { get; set; }

    public float Minutes { get; set; }

    public float Miles { get; set; }

    public string Review { get; set; } = "";

    public float Fare { get; set; }

    public bool Liked { get; set; }

    public string Street { get; set; } = "";

    public static Trip[] Read(string path) => [.. File.ReadLines(path).Skip(1).Select(line => line.Replace("\"", "").Split('\t')).Select(cells => new Trip
    {
        Vendor = cells[0],
        Payment = cells[1],
        Zone = cells[2],
        Passengers = Number(cells[3]),
        Minutes = Number(cells[4]),
        Miles = Number(cells[5]),
        Review = cells[6],
        Fare = Number(cells[7]),
        Liked = bool.Parse(cells[8]),
        Street = cells[9],
    })];

    private static float Number(string text) => text == "nan" ? float.NaN : float.Parse(text, System.Globalization.CultureInfo.InvariantCulture);
}

public sealed class Prediction
{
    public float Score { get; set; }
}
