global using OnnxBridge.TestData.NetStandard;
// Unlike Int128, a BigInteger throws where a cast would drop bits. Packing.LowBits does not.
global using Int128 = System.Numerics.BigInteger;
global using UInt128 = System.Numerics.BigInteger;
