package accuracy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/temporalio/sqlparser"
)

// The model in test/model checks which queries a server accepts. This file only answers them, and must be fast. It
// panics on a query of a new form.

// reportedAfter is how long a workflow task must fail before Temporal sets TemporalReportedProblems.
const reportedAfter = 52 * time.Second

type filter func(*workflow) bool

func (s *server) matching(query string) (found []*workflow) {
	statement, err := sqlparser.Parse("select * from workflows where " + query)
	if err != nil {
		panic(err)
	}
	matches, now := s.filter(statement.(*sqlparser.Select).Where.Expr), s.now()
	for _, w := range s.workflows {
		if w.start <= now && matches(w) {
			found = append(found, w)
		}
	}
	return found
}

func (s *server) filter(expr sqlparser.Expr) filter {
	switch expr := expr.(type) {
	case *sqlparser.ParenExpr:
		return s.filter(expr.Expr)
	case *sqlparser.AndExpr:
		first, second := s.filter(expr.Left), s.filter(expr.Right)
		return func(w *workflow) bool { return first(w) && second(w) }
	case *sqlparser.OrExpr:
		first, second := s.filter(expr.Left), s.filter(expr.Right)
		return func(w *workflow) bool { return first(w) || second(w) }
	case *sqlparser.IsExpr:
		if now := s.now(); expr.Operator == sqlparser.IsNotNullStr { // TemporalReportedProblems
			return func(w *workflow) bool { return w.stuck+reportedAfter <= now }
		}
		return func(*workflow) bool { return false } // Every workflow has a version.
	}
	comparison := expr.(*sqlparser.ComparisonExpr)
	var values []string
	for value := range strings.SplitSeq(strings.Trim(sqlparser.String(comparison.Right), "()"), ", ") {
		values = append(values, strings.Trim(value, "'"))
	}
	return s.compare(comparison.Left.(*sqlparser.ColName).Name.String(), comparison.Operator, values)
}

func (s *server) compare(attribute, operator string, values []string) filter {
	now := s.now()
	signs := map[string][]int{"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}[operator]
	holds := func(a, b time.Duration) bool { return slices.Contains(signs, cmp.Compare(a, b)) }
	switch attribute {
	case "StartTime", "ExecutionTime":
		at, _ := time.Parse(time.RFC3339Nano, values[0])
		limit := at.Sub(s.began)
		return func(w *workflow) bool { return holds(w.start, limit) }
	case "ExecutionDuration":
		limit, _ := time.ParseDuration(values[0])
		return func(w *workflow) bool { return w.end <= now && holds(w.end-w.start, limit) }
	case "ExecutionStatus":
		return func(w *workflow) bool { return w.status(now) == values[0] }
	case "TemporalWorkflowVersioningBehavior":
		return func(w *workflow) bool { return w.autoUpgrade == (values[0] == "AutoUpgrade") }
	case "TemporalWorkerDeploymentVersion":
		target, current := slices.Contains(values, deploymentName+":v2"), slices.Contains(values, deploymentName+":v1")
		return func(w *workflow) bool {
			return !w.foreign && (target && w.onTarget <= now || current && w.onTarget > now)
		}
	case "TaskQueue":
		return func(w *workflow) bool { return !w.foreign }
	}
	panic("the attribute " + attribute + " is not simulated")
}
