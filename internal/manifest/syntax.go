package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var lineNumber = regexp.MustCompile(`line \d+`)

// syntaxCauses are what editors and web pages put into a file. The YAML parser reports only their effect, and often on
// another line.
var syntaxCauses = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *(- )?\t`), "is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{A0}`), "has a no-break space; replace it with an ordinary space"},
	{regexp.MustCompile(`\x{FEFF}`), "has a byte-order mark; remove it"},
	{regexp.MustCompile(`(?m)^\s*\{\{`), "is a template; render it first, for example with helm template"},
}

// syntaxError rewrites a parser's error for a document that starts after offset lines, and adds its likely cause.
func syntaxError(err error, document string, offset int) error {
	message := lineNumber.ReplaceAllStringFunc(strings.TrimPrefix(err.Error(), "yaml: "), func(text string) string {
		line, _ := strconv.Atoi(text[len("line "):]) // The regexp matches only digits here.
		return fmt.Sprint("line ", offset+line)
	})
	for _, cause := range syntaxCauses {
		if match := cause.pattern.FindStringIndex(document); match != nil {
			line := offset + 1 + strings.Count(document[:match[1]], "\n")
			return fmt.Errorf("line %d %s (%s)", line, cause.advice, message)
		}
	}
	return errors.New(message)
}
