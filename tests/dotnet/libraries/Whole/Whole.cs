namespace Whole;

public static class Code
{
    public static Parts.Part Twice(Parts.Part part) => new(2 * part.Size);
}
