package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/temporalio/sqlparser"
	enumspb "go.temporal.io/api/enums/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// filter reports whether a workflow matches the condition of a query.
type filter func(*Workflow) bool

// attribute is a search attribute. Its values, and the literals of a query, are compared as text.
type attribute struct {
	// of returns the attribute's value for a workflow, or "" if the workflow has no value.
	of func(*Workflow) string
	// literal converts a literal of a query for comparison. It fails if the literal is not a valid value.
	literal func(string) (string, error)
}

const sortableTime = "2006-01-02T15:04:05.000000000"

var (
	started    = instant(func(w *Workflow) time.Time { return w.started })
	attributes = map[string]attribute{
		"StartTime": started, "ExecutionTime": started,
		"CloseTime": instant((*Workflow).closeTime), "ExecutionDuration": {sortableDuration, durationLiteral},
		"WorkflowId":                         keyword(func(w *Workflow) string { return w.ID }),
		"WorkflowType":                       keyword((*Workflow).workflowType),
		"TaskQueue":                          keyword(func(w *Workflow) string { return w.Queue }),
		"TemporalWorkerDeploymentVersion":    keyword((*Workflow).versionAttribute),
		"TemporalWorkflowVersioningBehavior": keyword((*Workflow).behavior),
		"TemporalReportedProblems":           keyword((*Workflow).reportedProblems),
		"ExecutionStatus": {func(w *Workflow) string { return w.Status.String() }, func(text string) (string, error) {
			parsed, err := enumspb.WorkflowExecutionStatusFromString(text)
			return parsed.String(), err
		}},
	}
	// The real server escapes values for MySQL, whichever database it uses. On SQLite, a value with one of these
	// characters then matches nothing.
	mysqlEscapes = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\b", `\b`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
)

func keyword(of func(*Workflow) string) attribute {
	return attribute{of, func(text string) (string, error) { return mysqlEscapes.Replace(text), nil }}
}

func instant(of func(*Workflow) time.Time) attribute {
	return attribute{
		func(w *Workflow) string {
			if of(w).IsZero() {
				return ""
			}
			return of(w).UTC().Format(sortableTime)
		},
		func(text string) (string, error) {
			at, err := time.Parse(time.RFC3339Nano, text)
			return at.UTC().Format(sortableTime), err
		},
	}
}

const sortableNanoseconds = "%020d"

// sortableDuration is empty for a workflow that is still open.
func sortableDuration(w *Workflow) string {
	if w.Running() {
		return ""
	}
	return fmt.Sprintf(sortableNanoseconds, w.closeTime().Sub(w.started))
}

func durationLiteral(text string) (string, error) {
	length, err := time.ParseDuration(text)
	return fmt.Sprintf(sortableNanoseconds, length), err
}

// parse rejects the queries that a real server on SQLite rejects. It also rejects valid queries of a form that
// the controller never sends.
func (t *Temporal) parse(query string) (matches filter, grouped bool, err error) {
	if strings.ContainsRune(query, 0) {
		return nil, false, status.Error(codes.Unavailable, "SQL logic error: unrecognized token")
	}
	statement, err := sqlparser.Parse("select * from workflows where " + cmp.Or(query, "WorkflowId IS NOT NULL"))
	if selection, ok := statement.(*sqlparser.Select); ok {
		grouped = len(selection.GroupBy) > 0
		if grouped && sqlparser.String(selection.GroupBy) != " group by ExecutionStatus" ||
			selection.OrderBy != nil || selection.Limit != nil {
			err = errors.New("only GROUP BY ExecutionStatus is supported")
		} else {
			matches, err = t.condition(selection.Where.Expr)
		}
	}
	if err != nil || matches == nil {
		return nil, false, status.Errorf(codes.InvalidArgument, "invalid query: %v", err)
	}
	return matches, grouped, nil
}

func (t *Temporal) condition(expr sqlparser.Expr) (filter, error) {
	switch expr := expr.(type) {
	case *sqlparser.ParenExpr:
		return t.condition(expr.Expr)
	case *sqlparser.AndExpr:
		left, right, err := t.both(expr.Left, expr.Right)
		return func(w *Workflow) bool { return left(w) && right(w) }, err
	case *sqlparser.OrExpr:
		left, right, err := t.both(expr.Left, expr.Right)
		return func(w *Workflow) bool { return left(w) || right(w) }, err
	case *sqlparser.IsExpr:
		if a, err := t.attribute(expr.Expr); strings.HasSuffix(expr.Operator, "null") {
			return func(w *Workflow) bool { return (a.of(w) == "") == (expr.Operator == sqlparser.IsNullStr) }, err
		}
	case *sqlparser.ComparisonExpr:
		return t.comparison(expr)
	}
	return nil, fmt.Errorf("%s is not supported", sqlparser.String(expr))
}

func (t *Temporal) both(a, b sqlparser.Expr) (left, right filter, err error) {
	if left, err = t.condition(a); err == nil {
		right, err = t.condition(b)
	}
	return left, right, err
}

func (t *Temporal) attribute(expr sqlparser.Expr) (attribute, error) {
	if column, ok := expr.(*sqlparser.ColName); ok {
		a, known := attributes[column.Name.String()]
		if known && (!t.Before130 || column.Name.String() != "TemporalReportedProblems") {
			return a, nil
		}
	}
	return attribute{}, fmt.Errorf("column name '%s' is not a valid search attribute", sqlparser.String(expr))
}

// orders has, for each operator, the results of strings.Compare that satisfy it.
var orders = map[string][]int{"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

func (t *Temporal) comparison(expr *sqlparser.ComparisonExpr) (filter, error) {
	a, err := t.attribute(expr.Left)
	if err != nil {
		return nil, err
	}
	literals, isList := expr.Right.(sqlparser.ValTuple)
	if !isList {
		literals = sqlparser.ValTuple{expr.Right}
	}
	values := make([]string, len(literals))
	for i, literal := range literals {
		text, ok := literal.(*sqlparser.SQLVal)
		if !ok || text.Type != sqlparser.StrVal {
			return nil, fmt.Errorf("%s is not a quoted value", sqlparser.String(literal))
		}
		if values[i], err = a.literal(string(text.Val)); err != nil {
			return nil, err
		}
	}
	if in := expr.Operator == sqlparser.InStr; isList && (in || expr.Operator == sqlparser.NotInStr) {
		return func(w *Workflow) bool { return a.of(w) != "" && slices.Contains(values, a.of(w)) == in }, nil
	}
	if order := orders[expr.Operator]; order != nil && !isList {
		return func(w *Workflow) bool {
			return a.of(w) != "" && slices.Contains(order, strings.Compare(a.of(w), values[0]))
		}, nil
	}
	return nil, fmt.Errorf("the operator %s is not supported", expr.Operator)
}
