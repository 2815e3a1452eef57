package credentials

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// HashKeySecret is the Secret in the controller's namespace that holds the HashKey.
const HashKeySecret = "rollcall-hash-key"

const hashKeyEntry, hashKeySize = "key", 32

// HashKey makes fingerprints from which nobody without the key can guess the content.
type HashKey []byte

// Fingerprint includes the object's namespace and name. So a tenant learns nothing by putting a guess into its own
// Secret, and comparing the fingerprints.
func (k HashKey) Fingerprint(
	namespace string, source workload.Source, text map[string]string, binary map[string][]byte,
) state.Fingerprint {
	hash := hmac.New(sha256.New, k)
	keyID := hash.Sum(nil)
	workload.WriteEntries(hash, map[string]string{namespace: source.ID()})
	workload.WriteEntries(hash, text)
	workload.WriteEntries(hash, binary)
	return state.Fingerprint(fmt.Sprintf("%.4x:%.12x", keyID, hash.Sum(nil)))
}

// HashKeyStore reads the key when it is first needed, and creates it if there is none.
type HashKeyStore struct {
	Kubernetes kube.Client
	Namespace  string

	mu  sync.Mutex
	key HashKey
}

// Get returns the same key for as long as the process runs.
func (st *HashKeyStore) Get(ctx context.Context) (HashKey, *state.Error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.key != nil {
		return st.key, nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: st.Namespace, Name: HashKeySecret}}
	err := st.Kubernetes.Live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		key := make([]byte, hashKeySize)
		_, _ = rand.Read(key) // It never fails.
		secret.Data = map[string][]byte{hashKeyEntry: key}
		err = st.Kubernetes.Cached.Create(ctx, secret)
	}
	if err != nil {
		return nil, kube.Classify(fmt.Errorf("the policy Restart needs the controller's Secret %s: %w", HashKeySecret, err))
	}
	if len(secret.Data[hashKeyEntry]) < hashKeySize {
		return nil, &state.Error{Kind: state.ErrorPermanent, Kubernetes: true, Message: fmt.Sprintf(
			"the controller's Secret %s has no key of %d bytes; ask its administrator to delete it, which restarts no pod",
			HashKeySecret, hashKeySize)}
	}
	st.key = secret.Data[hashKeyEntry]
	return st.key, nil
}
