package v1alpha1

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// Duration is a length of time, such as 90s, 1h30m or 7d. A day is 24 hours.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule=`type(self) == string && size(self) > 0 && self.matches('^(0|([0-9]{1,4}d)?([0-9]{1,9}([.][0-9]+)?(ns|us|µs|ms|s)|[0-9]{1,6}([.][0-9]+)?m|[0-9]{1,5}([.][0-9]+)?h)*)$')`,message="must be a duration such as 90s, 15m, 1h30m or 7d, with no spaces and no unit larger than d"
type Duration string

var daysAndRest = regexp.MustCompile(`^(?:([0-9]{1,4})d)?(.*)$`)

// Parse returns the length of time. Duration is kept as text so that one stored object with a
// bad value cannot fail the decoding of a whole list.
func (d Duration) Parse() (time.Duration, error) {
	invalid := fmt.Errorf("%.40q is not a duration such as 90s, 15m, 1h30m or 7d", d)
	match := daysAndRest.FindStringSubmatch(string(d))
	if match == nil || d == "" {
		return 0, invalid
	}
	days, _ := strconv.Atoi(match[1]) // At most four digits. An empty match gives zero.
	total := time.Duration(days) * 24 * time.Hour
	if match[2] == "" {
		return total, nil
	}
	rest, err := time.ParseDuration(match[2])
	if err != nil || rest < 0 || total+rest < total {
		return 0, invalid
	}
	return total + rest, nil
}
