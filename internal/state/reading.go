package state

import "time"

// Presence says what a read found. The zero value is Unknown, so a read that was not made permits no action.
type Presence int

// What a read can find.
const (
	Unknown Presence = iota
	Absent
	Present
)

// Reading is the result of one read.
type Reading[T any] struct {
	Presence Presence
	// Value is the zero value unless Presence is Present.
	Value T
	// At is when the read returned. For a cached reading, that is before this reconcile started.
	At time.Time
	// FromSharedList marks a reading from a list that covers many objects. Such a reading can show that a worker is
	// alive, or lead to a fresh read. It never permits an action or an alarm.
	FromSharedList bool
	// Err says why the read failed. It is nil if the read was not made.
	Err *Error
}

// Found is the reading of something that exists.
func Found[T any](value T, at time.Time) Reading[T] {
	return Reading[T]{Presence: Present, Value: value, At: at}
}

// NotFound is the reading of something that does not exist.
func NotFound[T any](at time.Time) Reading[T] { return Reading[T]{Presence: Absent, At: at} }

// Failed is the reading of a read that failed.
func Failed[T any](err *Error) Reading[T] { return Reading[T]{Err: err} }

// Known reports whether the read found out if the thing exists.
func (r Reading[T]) Known() bool { return r.Presence != Unknown }

// Present reports whether Value is set.
func (r Reading[T]) Present() bool { return r.Presence == Present }

// FreshSince reports whether the reading is from a read for this object alone, made at or after t.
func (r Reading[T]) FreshSince(t time.Time) bool {
	return r.Known() && !r.FromSharedList && !r.At.Before(t)
}
