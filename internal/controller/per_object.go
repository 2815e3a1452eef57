package controller

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PerObject keeps a value for each object between its reconciles. The zero value is empty.
type PerObject[T any] struct{ values sync.Map }

// Get returns an object's value, which starts as the zero value. Using it needs no lock, because an object has only one
// reconcile at a time.
func (p *PerObject[T]) Get(key client.ObjectKey) *T {
	value, found := p.values.Load(key)
	if !found {
		value, _ = p.values.LoadOrStore(key, new(T))
	}
	return value.(*T)
}

// Delete drops an object's value.
func (p *PerObject[T]) Delete(key client.ObjectKey) { p.values.Delete(key) }
