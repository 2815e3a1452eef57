package credentials

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

const goodFlag = `{name: prod, hostPort: "temporal:7233", apiKeyFile: /key, allow: [
{namespaces: [shop], temporalNamespaces: [orders]}, {namespaces: [bank], temporalNamespaces: ["*"]}]}`

func TestMistakesInTheFlagAreRefusedByName(t *testing.T) {
	for want, change := range map[string][2]string{
		"name must":                        {"prod", "Prod"},
		"hostPort must":                    {"temporal:7233", "https://temporal:7233"},
		`unknown field "keyPath"`:          {"apiKeyFile", "keyPath"},
		"set apiKeyFile":                   {"apiKeyFile", "caFile"},
		"set both":                         {"apiKeyFile", "certificateFile"},
		"absolute path":                    {"/key", "key"},
		"allow[0] needs both":              {"[orders]", "[]"},
		`allow[1].namespaces: "team-*"`:    {"bank", "team-*"},
		"another credential has this name": {"", ""},
	} {
		_, err := ParseFileCredentials([]string{goodFlag, strings.Replace(goodFlag, change[0], change[1], 1)})
		if !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), "credential 2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACredentialIsOnlyForWhatTheAdministratorAllows(t *testing.T) {
	all, err := ParseFileCredentials([]string{goodFlag})
	if err != nil {
		t.Fatal(err)
	}
	for use, allowed := range map[string]bool{
		"prod shop orders temporal:7233": true, "prod bank anything temporal:7233": true,
		"prod shop anything temporal:7233": false, "prod shop * temporal:7233": false,
		"prod shop Orders temporal:7233":  false,
		"prod other orders temporal:7233": false, "test shop orders temporal:7233": false,
		"prod shop orders temporal:7234": false, "prod shop orders dns://mine/temporal:7233": false,
	} {
		words := strings.Fields(use)
		files, refusal := all.find(words[0], words[1], words[3])
		if refusal == nil {
			refusal = Credentials{Endpoint: files.endpoint()}.Permit(words[1], words[2])
		}
		if (refusal == nil) != allowed {
			t.Errorf("%s: got %v", use, refusal)
		}
	}
}

func TestRotatedFilesAreUsedAndHalfWrittenOnesAreNot(t *testing.T) {
	dir := t.TempDir()
	f := &FileCredential{Name: "prod", CertificateFile: filepath.Join(dir, "crt"), KeyFile: filepath.Join(dir, "key")}
	synctest.Test(t, func(t *testing.T) {
		write := func(path, content string) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		expect := func(after time.Duration, key, refusal string) {
			t.Helper()
			time.Sleep(after)
			_, err := f.load()
			if f.endpoint().Current().Key != strings.TrimSpace(key) || (err == nil) != (refusal == "") ||
				err != nil && (!strings.Contains(err.Message, refusal) || strings.Contains(err.Message, "BEGIN")) {
				t.Errorf("got %v, want %q", err, refusal)
			}
		}
		expect(0, "", "no such file")
		firstCertificate, firstKey := certificate(t, time.Now().Add(time.Hour))
		secondCertificate, secondKey := certificate(t, time.Now().Add(time.Hour))
		write(f.CertificateFile, firstCertificate)
		write(f.KeyFile, firstKey)
		expect(fileCacheTime, firstKey, "")
		write(f.CertificateFile, secondCertificate)
		expect(time.Minute, firstKey, "")
		expect(state.FailureGracePeriod, firstKey, "is not the key of")
		write(f.KeyFile, secondKey)
		expect(fileCacheTime, secondKey, "")
	})
}

func TestFingerprintDependsOnTheKeyThePlaceAndTheContent(t *testing.T) {
	of := func(key, namespace, name, value string) state.Fingerprint {
		source := workload.Source{Kind: workload.Secret, Name: name}
		return HashKey(key).Fingerprint(namespace, source, nil, map[string][]byte{"password": []byte(value)})
	}
	first := of("key", "shop", "database", "a")
	for _, other := range []state.Fingerprint{
		of("key", "bank", "database", "a"), of("key", "shop", "guess", "a"), of("key", "shop", "database", "b"),
	} {
		if other == first || !other.Comparable(first) {
			t.Errorf("got %s and %s", first, other)
		}
	}
	if first != of("key", "shop", "database", "a") || first.Comparable(of("new key", "shop", "database", "a")) {
		t.Error("the fingerprint does not identify its key")
	}
}
