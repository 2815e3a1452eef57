package node

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (n *node) logOf(namespace, pod string) string {
	return filepath.Join(n.Dir, filepath.Base(namespace+"_"+pod+".log"))
}

// serveLogs registers the node, with the one part of a kubelet's API that "kubectl logs" needs.
func (n *node) serveLogs(ctx context.Context) (stop func(), err error) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.sendLog)
	server := httptest.NewTLSServer(routes)
	stop = func() { server.CloseClientConnections(); server.Close() }
	address := server.Listener.Addr().(*net.TCPAddr)
	status := corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}, Status: status}
	_, err = n.api.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		stop()
	}
	return stop, err
}

func (n *node) sendLog(w http.ResponseWriter, r *http.Request) {
	file, err := os.Open(n.logOf(r.PathValue("namespace"), r.PathValue("pod")))
	if err != nil {
		http.Error(w, "the container is waiting to start", http.StatusBadRequest)
		return
	}
	defer file.Close()
	written, _ := io.ReadAll(file) // After a read error, send the part that was read.
	lines := slices.Collect(strings.Lines(string(written)))
	if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	_, err = io.WriteString(w, strings.Join(lines, ""))
	follow := r.FormValue("follow") == "true"
	for err == nil && follow && http.NewResponseController(w).Flush() == nil && pause(r.Context(), retryPause) {
		_, err = io.Copy(w, file)
	}
}
