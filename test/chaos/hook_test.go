//go:build unix

package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

const hookSetting = "NODEOPT_HOOK=outside="

// An outsideHook agrees to everything, and remembers the last step that changed its system.
type outsideHook struct {
	mutex sync.Mutex
	last  string
}

type hookRequest struct{ Step string }

func (r hookRequest) changes() bool {
	return slices.Contains([]string{"before", "drained", "after", "undo"}, r.Step)
}

func (h *outsideHook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request hookRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if request.changes() {
		h.mutex.Lock()
		h.last = request.Step
		h.mutex.Unlock()
	}
	fmt.Fprint(w, `{"version": 1, "answer": "go"}`)
}

func (h *outsideHook) lastStep() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.last
}

// A hook's steps carry no precondition, so like the cloud's they are not held back during a freeze.
func (h *outsideHook) side() *side {
	return &side{
		Handler: h, expires: true,
		name: func(_ *http.Request, body []byte) string {
			var request hookRequest
			if json.Unmarshal(body, &request) != nil || !request.changes() {
				return ""
			}
			return "hook " + request.Step
		},
		refuse: func(w http.ResponseWriter, _ *http.Request, status int) { w.WriteHeader(status) },
	}
}
