package projection

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// largestDecimal bounds dollars and percentages alike, so that no product of them overflows.
const largestDecimal = 1_000_000

// parseDecimal reads an unsigned decimal as a whole number of its last place, with a half rounded up. It uses no
// floating point, so every machine logs the same number.
func parseDecimal(text string, places int) (int64, error) {
	whole, fraction, pointed := strings.Cut(text, ".")
	if text == "" || pointed && fraction == "" || strings.Trim(whole+fraction, "0123456789") != "" {
		return 0, errors.New("it takes only digits and one point")
	}
	fraction += strings.Repeat("0", places+1)
	value, err := strconv.ParseInt("0"+whole+fraction[:places], 10, 63)
	if fraction[places] >= '5' {
		value++
	}
	if err != nil || value > largestDecimal*powerOfTen(places) {
		return 0, fmt.Errorf("the most is %d", largestDecimal)
	}
	return value, nil
}

// decimalText writes what parseDecimal reads.
func decimalText(value int64, places int) string {
	unit := powerOfTen(places)
	text := strings.TrimRight(fmt.Sprintf("%d.%0*d", value/unit, places, value%unit), "0")
	return strings.TrimSuffix(text, ".")
}

func signedText(value int64, places int) string {
	if value < 0 {
		return "-" + decimalText(-value, places)
	}
	return "+" + decimalText(value, places)
}

func powerOfTen(exponent int) int64 {
	power := int64(1)
	for range exponent {
		power *= 10
	}
	return power
}
