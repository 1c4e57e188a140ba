// Package deploy tests the Helm chart and the plain manifests.
package deploy

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/node-optimizer/node-optimizer/test/need"
)

const (
	chart = "../../deploy/chart"
	// name is the release, its namespace and its service account.
	name = "node-optimizer"

	everything = `
dryRun: false
scale: {enabled: true}
longhorn: {enabled: true}
reboots: {enabled: true}
upgrades: {enabled: true}
kured: {enabled: true}
`
)

// execute runs a program and returns its stdout. The error holds its stderr.
func execute(t *testing.T, stdin, program string, args ...string) (string, error) {
	t.Helper()
	need.Program(t, program)
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, args[0], err, stdout, &stderr)
	}
	return string(stdout), err
}

func tryRender(t *testing.T, values string, args ...string) (string, error) {
	t.Helper()
	return execute(t, values, "helm", append([]string{"template", name, chart, "--namespace", name, "--kube-version", "1.34.0", "--values", "-"}, args...)...)
}

func render(t *testing.T, values string, args ...string) string {
	t.Helper()
	rendered, err := tryRender(t, values, args...)
	if err != nil {
		t.Fatal(err)
	}
	return rendered
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type objects []*unstructured.Unstructured

func parse(text string) objects {
	var all objects
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var fields map[string]any
		err := decoder.Decode(&fields)
		if errors.Is(err, io.EOF) {
			return all
		}
		if must(fields, err) != nil {
			all = append(all, &unstructured.Unstructured{Object: fields})
		}
	}
}

// ofKind returns the objects of the kinds as the type T.
func ofKind[T any](all objects, kinds ...string) []*T {
	var found []*T
	for _, object := range all {
		if slices.Contains(kinds, object.GetKind()) {
			typed := new(T)
			found = append(found, must(typed, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true)))
		}
	}
	return found
}

func (all objects) pod() corev1.PodTemplateSpec {
	if cronJobs := ofKind[batchv1.CronJob](all, "CronJob"); cronJobs != nil {
		return cronJobs[0].Spec.JobTemplate.Spec.Template
	}
	return ofKind[appsv1.Deployment](all, "Deployment")[0].Spec.Template
}

// variables returns the container's environment, with a description of each value that only a kubelet knows.
func variables(pod corev1.PodTemplateSpec) map[string]string {
	values := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		value := variable.Value
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			value = "http://127.0.0.1:1/" + from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
		} else if from != nil {
			value = from.FieldRef.FieldPath
			if key, isAnnotation := strings.CutPrefix(value, "metadata.annotations"); isAnnotation {
				value = pod.Annotations[strings.Trim(key, "[']")]
			}
		}
		values[variable.Name] = value
	}
	return values
}
