using System.IO.Compression;
using System.Reflection;
using System.Security.Cryptography;

namespace OnnxBridge.TestData.NetStandard;

/// <summary>Paths, files, streams and archives.</summary>
internal static class Files
{
    private const int Chunk = 1 << 16;
    private static readonly PropertyInfo? LinkProperty = typeof(FileInfo).GetProperty("LinkTarget");
    private static readonly PropertyInfo? ChecksumProperty = typeof(ZipArchiveEntry).GetProperty("Crc32");
    private static readonly FieldInfo? ChecksumField = typeof(ZipArchiveEntry).GetField("_crc32", BindingFlags.NonPublic | BindingFlags.Instance);

    extension(Path)
    {
        public static bool Exists(string path) => File.Exists(path) || Directory.Exists(path);

        public static bool EndsInDirectorySeparator(string path) =>
            path is [.., var last] && (last == Path.DirectorySeparatorChar || last == Path.AltDirectorySeparatorChar);

        public static string TrimEndingDirectorySeparator(string path) =>
            Path.EndsInDirectorySeparator(path) && path.Length > Path.GetPathRoot(path).Length ? path[..^1] : path;

        public static string Join(string folder, string name) =>
            folder.Length == 0 || name.Length == 0 || Path.EndsInDirectorySeparator(folder) ? folder + name : folder + Path.DirectorySeparatorChar + name;

        public static string GetFullPath(string path, string folder) => Path.GetFullPath(Path.Combine(folder, path));
    }

    extension(File)
    {
        public static void Move(string source, string target, bool overwrite)
        {
            if (overwrite && File.Exists(target))
            {
                File.Replace(source, target, destinationBackupFileName: null);
            }
            else
            {
                File.Move(source, target);
            }
        }
    }

    extension(Directory)
    {
        public static DirectoryInfo CreateTempSubdirectory(string prefix) => Directory.CreateDirectory(Path.Combine(Path.GetTempPath(), $"{prefix}{Guid.NewGuid():N}"));
    }

    extension(FileInfo file)
    {
        /// <summary>.NET Framework cannot read a link. It gives a linked file the length 0, so that is refused and not read as empty.</summary>
        public string? LinkTarget => LinkProperty is not null ? (string?)LinkProperty.GetValue(file)
            : file.Exists && file.Attributes.HasFlag(FileAttributes.ReparsePoint) && file.Length == 0
                ? throw new OnnxTestDataException($"{file.FullName}: is a symbolic link, which this runtime cannot follow: put a copy in its place")
            : null;
    }

    extension(ZipArchiveEntry entry)
    {
        /// <summary>.NET Framework has the checksum only in a private field.</summary>
        public uint Crc32 => (uint)(ChecksumProperty?.GetValue(entry) ?? ChecksumField?.GetValue(entry)
            ?? throw new OnnxTestDataException("this runtime cannot check a zip archive for damage: unpack it"));
    }

    extension(SHA256)
    {
        public static byte[] HashData(Stream stream)
        {
            using var hash = SHA256.Create();
            return hash.ComputeHash(stream);
        }
    }

    public static void ReadExactly(this Stream stream, Span<byte> buffer)
    {
        byte[] chunk = new byte[Math.Min(buffer.Length, Chunk)];
        while (!buffer.IsEmpty)
        {
            int count = stream.Read(chunk, 0, Math.Min(buffer.Length, chunk.Length));
            chunk.AsSpan(0, count > 0 ? count : throw new EndOfStreamException()).CopyTo(buffer);
            buffer = buffer[count..];
        }
    }
}
