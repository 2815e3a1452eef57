package state

// AnnotationResize on an event VersionAutoscaled holds a Resize as JSON, so that nobody has to parse the message.
const AnnotationResize = "rollcall.dev/resize"

// Resize is a change of the number of pods that autoscaling has chosen.
type Resize struct {
	BuildID     string `json:"buildID"`
	WorkerGroup string `json:"workerGroup,omitempty"`
	From        int32  `json:"from"`
	To          int32  `json:"to"`
}
