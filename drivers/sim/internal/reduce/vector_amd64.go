//go:build !accel_portable

package reduce

import (
	"golang.org/x/sys/cpu"

	"github.com/accelkit/accelkit/accel/driver"
)

func vectorLoop(t driver.Type, op driver.Op) vectorFunc {
	if !cpu.X86.HasAVX2 || t == driver.Float16 && !hasF16C() {
		return nil
	}
	return avx2[t][op-driver.Sum]
}

// avx2 has the sum, product, minimum and maximum of each type. Wrapping sums and
// products do not depend on the sign.
var avx2 = map[driver.Type][4]vectorFunc{
	driver.Int8:     {sum8, prod8, minInt8, maxInt8},
	driver.Int16:    {sum16, prod16, minInt16, maxInt16},
	driver.Int32:    {sum32, prod32, minInt32, maxInt32},
	driver.Int64:    {sum64, prod64, minInt64, maxInt64},
	driver.Uint8:    {sum8, prod8, minUint8, maxUint8},
	driver.Uint16:   {sum16, prod16, minUint16, maxUint16},
	driver.Uint32:   {sum32, prod32, minUint32, maxUint32},
	driver.Uint64:   {sum64, prod64, minUint64, maxUint64},
	driver.Float16:  {sumFloat16, prodFloat16, minFloat16, maxFloat16},
	driver.BFloat16: {sumBFloat16, prodBFloat16, minBFloat16, maxBFloat16},
	driver.Float32:  {sumFloat32, prodFloat32, minFloat32, maxFloat32},
	driver.Float64:  {sumFloat64, prodFloat64, minFloat64, maxFloat64},
}

// hasF16C asks the processor, since package cpu does not.
func hasF16C() bool

func sum8(dst, a, b *byte, n int)
func prod8(dst, a, b *byte, n int)
func minInt8(dst, a, b *byte, n int)
func maxInt8(dst, a, b *byte, n int)
func sum16(dst, a, b *byte, n int)
func prod16(dst, a, b *byte, n int)
func minInt16(dst, a, b *byte, n int)
func maxInt16(dst, a, b *byte, n int)
func sum32(dst, a, b *byte, n int)
func prod32(dst, a, b *byte, n int)
func minInt32(dst, a, b *byte, n int)
func maxInt32(dst, a, b *byte, n int)
func sum64(dst, a, b *byte, n int)
func prod64(dst, a, b *byte, n int)
func minInt64(dst, a, b *byte, n int)
func maxInt64(dst, a, b *byte, n int)
func minUint8(dst, a, b *byte, n int)
func maxUint8(dst, a, b *byte, n int)
func minUint16(dst, a, b *byte, n int)
func maxUint16(dst, a, b *byte, n int)
func minUint32(dst, a, b *byte, n int)
func maxUint32(dst, a, b *byte, n int)
func minUint64(dst, a, b *byte, n int)
func maxUint64(dst, a, b *byte, n int)
func sumFloat16(dst, a, b *byte, n int)
func prodFloat16(dst, a, b *byte, n int)
func minFloat16(dst, a, b *byte, n int)
func maxFloat16(dst, a, b *byte, n int)
func sumBFloat16(dst, a, b *byte, n int)
func prodBFloat16(dst, a, b *byte, n int)
func minBFloat16(dst, a, b *byte, n int)
func maxBFloat16(dst, a, b *byte, n int)
func sumFloat32(dst, a, b *byte, n int)
func prodFloat32(dst, a, b *byte, n int)
func minFloat32(dst, a, b *byte, n int)
func maxFloat32(dst, a, b *byte, n int)
func sumFloat64(dst, a, b *byte, n int)
func prodFloat64(dst, a, b *byte, n int)
func minFloat64(dst, a, b *byte, n int)
func maxFloat64(dst, a, b *byte, n int)
