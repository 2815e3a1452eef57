package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

// verbResult is what a verb prints with --output. Its JSON is public.
type verbResult struct {
	Answer *v1alpha1.Answer        `json:"answer,omitempty"`
	Move   *v1alpha1.MoveStatus    `json:"move,omitempty"`
	Checks []v1alpha1.SignalStatus `json:"checks,omitempty"`
}

func verbCommand(verb steering.Verb) *cobra.Command {
	return &cobra.Command{Use: string(verb.Name), Short: verb.Short, Long: verb.Short + ".\n" + verb.Long}
}

// checkBuildFlag refuses a value that would become several words of an annotation.
func checkBuildFlag(flag string, build state.BuildID, required bool) error {
	if required && build == "" || strings.ContainsFunc(string(build), unicode.IsSpace) {
		return fmt.Errorf(`--%s must be a build ID, as "rollcall get" lists them`, flag)
	}
	return nil
}

// await follows an object until done returns true. still describes the situation if the time runs out.
func (c *cluster) await(
	ctx context.Context, name string, timeout time.Duration, still string, done func(explain.Worker) bool,
) (w explain.Worker, err error) {
	err = within(ctx, timeout, func(ctx context.Context) error {
		return c.follow(ctx, name, func(seen explain.Worker) bool { w = seen; return done(seen) })
	}, still+`; see "rollcall why `+name+" -n "+c.namespace+`"`)
	return w, err
}

// annotate sets a verb's annotation. It removes the annotation if value is nil.
func (c *cluster) annotate(ctx context.Context, name string, verb v1alpha1.Verb, value *string) error {
	object := newWorkerObject()
	object.SetNamespace(c.namespace)
	object.SetName(name)
	return c.setAnnotation(ctx, object, verb.Annotation(), value)
}

func (c *cluster) setAnnotation(ctx context.Context, object client.Object, key string, value *string) error {
	type metadata struct {
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {map[string]*string{key: value}}})
	if err != nil {
		return err
	}
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// user returns who the API server takes the user for. If it will not say, a request has no name.
func (c *cluster) user(ctx context.Context) authenticationv1.UserInfo {
	var review authenticationv1.SelfSubjectReview
	_ = c.Create(ctx, &review) // The status then stays empty.
	return review.Status.UserInfo
}

// send makes a request in the user's name, and returns the object once its status has the answer.
func (c *cluster) send(
	ctx context.Context, name string, request *steering.Request, timeout time.Duration,
) (explain.Worker, *v1alpha1.Answer, error) {
	if request.By = c.user(ctx).Username; request.By == "" {
		request.Group = ""
	}
	w, answer, err := c.sendAsIs(ctx, name, request, timeout)
	if err == nil && !answer.Accepted && answer.By != request.By {
		request.By, request.Group = "", "" // The controller is from a release that knows no names.
		return c.sendAsIs(ctx, name, request, timeout)
	}
	return w, answer, err
}

func (c *cluster) sendAsIs(
	ctx context.Context, name string, request *steering.Request, timeout time.Duration,
) (w explain.Worker, answer *v1alpha1.Answer, err error) {
	request.At = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	if err := request.CheckLength(); err != nil {
		return w, nil, fmt.Errorf("the request cannot be made, because %w; split it up", err)
	}
	annotation := request.Verb.Annotation()
	if err := c.annotate(ctx, name, request.Verb, new(request.Value())); err != nil {
		return w, nil, err
	}
	w, err = c.await(ctx, name, timeout,
		"the controller has not answered the request. The request stays until you remove the annotation "+annotation,
		func(w explain.Worker) bool {
			answer = request.AnsweredIn(w.Status.Answers)
			return answer != nil || w.Annotations[annotation] != request.Value()
		})
	if err == nil && answer == nil {
		err = Failed(fmt.Errorf(`somebody else has replaced the request before it was answered; see "%s"`,
			strings.Join(w.Rollcall("history"), " ")))
	}
	return w, answer, err
}

// printFailure returns the error for a request that was refused or has failed. A program also gets the result.
func (f format) printFailure(command *cobra.Command, result verbResult, message string) error {
	return errors.Join(Failed(errors.New(message)), f.print(command, result, func(*view.Screen) {}))
}
