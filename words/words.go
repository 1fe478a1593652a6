// Package words puts figures and lists into the English of kdoctor's messages,
// so that findings and renderers say the same thing the same way.
package words

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration gives the two largest units: 450ms, 2.5s, 45s, 4m32s, 3h, 6d2h.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 10*time.Second:
		if d < time.Second {
			return d.Round(time.Millisecond).String()
		}
		return d.Round(100 * time.Millisecond).String()
	case d.Round(time.Second) < time.Minute:
		return d.Round(time.Second).String()
	case d.Round(time.Second) < time.Hour:
		return twoUnits(d, time.Minute, "m", time.Second, "s")
	case d.Round(time.Minute) < 2*day:
		return twoUnits(d, time.Hour, "h", time.Minute, "m")
	default:
		return twoUnits(d, day, "d", time.Hour, "h")
	}
}

func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	d = d.Round(small)
	text := fmt.Sprint(int64(d/large)) + largeName
	if rest := d % large / small; rest > 0 {
		text += fmt.Sprint(int64(rest)) + smallName
	}
	return text
}

// Number groups thousands: 48,211.
func Number[T ~int | ~int32 | ~int64](n T) string { return humanize.Comma(int64(n)) }

// Rate gives a measured figure with no more precision than it has: 0.25, 4.5, 1,700.
func Rate(perSecond float64) string {
	if math.Abs(perSecond) < 10 {
		return strconv.FormatFloat(math.Round(perSecond*100)/100, 'f', -1, 64)
	}
	return Number(int64(math.Round(perSecond)))
}

// Count gives a number with its regular noun: 1 member, 8 members.
func Count[T ~int | ~int32 | ~int64](n T, noun string) string {
	return Number(n) + " " + Agree(n, noun, noun+"s")
}

// Agree picks the form that goes with a number.
func Agree[T ~int | ~int32 | ~int64](n T, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// All is "both members" or "all 8 members", for more than one.
func All(n int, noun string) string {
	if n == 2 {
		return "both " + noun + "s"
	}
	return "all " + Count(n, noun)
}

// MemberIDEnd tells apart members that share a name: "…00315d". The end of a member id is its random part.
func MemberIDEnd(id string) string {
	const enough = 6
	letters := []rune(id)
	return "…" + string(letters[max(0, len(letters)-enough):])
}

// List joins the first few items: "a, b and c", "a, b, c and 5 more".
func List(items []string) string {
	const most = 4
	switch n := len(items); {
	case n <= 1:
		return strings.Join(items, "")
	case n <= most:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	default:
		return strings.Join(items[:most-1], ", ") + " and " + Number(n-most+1) + " more"
	}
}
