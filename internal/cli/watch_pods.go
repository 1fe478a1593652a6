package cli

import (
	"context"

	"github.com/kdoctor/kdoctor/collect/pods"
	"github.com/kdoctor/kdoctor/report"
)

// examination takes one sample of a watch, and judges it.
type examination = func(context.Context) (*report.Report, error)

// followingPods reads the pods again before an examination, if their file has changed.
func followingPods(file *pods.File, examine examination) examination {
	if file == nil {
		return examine
	}
	return func(ctx context.Context) (*report.Report, error) {
		unread := file.Refresh(ctx)
		r, err := examine(ctx)
		if err != nil || unread == nil {
			return r, err
		}
		// A group's page has only the group's own notes.
		for i := range r.Groups {
			r.Groups[i].Notes = append(r.Groups[i].Notes, "The pods are those of the last list that could be read: "+unread.Error()+".")
		}
		return r, nil
	}
}
