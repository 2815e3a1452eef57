package state

import "github.com/rollcall/rollcall/api/v1alpha1"

// Verdict says why a version was withdrawn: its analysis failed, or the gate of a step did. It is part of a stored
// Record.
type Verdict struct {
	Message string                  `json:"message"`
	Counts  v1alpha1.AnalysisStatus `json:"counts"`
	// GateID is the workflow ID of the gate that failed. Counts is then empty.
	GateID string `json:"gateID,omitempty"`
}

// Reason is the reason with which the object is Stalled.
func (v *Verdict) Reason() v1alpha1.Reason {
	if v.GateID != "" {
		return v1alpha1.ReasonGateWorkflowFailed
	}
	return v1alpha1.ReasonAnalysisFailed
}
