package embedded

import "unicode/utf16"

func partitionOf(group string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	return max(hash, -hash, 0) % partitions
}
