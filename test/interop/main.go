// Command interop checks acs-trail's checkpoints and Merkle proofs with other people's implementations.
// It reads a JSON array of questions on standard input and prints an array of answers.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"
)

type question struct {
	Kind          string
	Note          string
	VerifierKeys  []string
	Leaves        [][]byte
	LeafHash      []byte
	Index         uint64
	OldSize, Size uint64
	OldRoot, Root []byte
	Path          [][]byte
}

type answer struct {
	Accepted bool   `json:"accepted"`
	Reason   string `json:"reason,omitempty"`
	Text     string `json:"text,omitempty"`
}

var hasher = rfc6962.DefaultHasher

func openNote(q question) (string, error) {
	var verifiers []note.Verifier
	for _, key := range q.VerifierKeys {
		verifier, err := note.NewVerifier(key)
		if err != nil {
			return "", err
		}
		verifiers = append(verifiers, verifier)
	}
	opened, err := note.Open([]byte(q.Note), note.VerifierList(verifiers...))
	if err != nil {
		return "", err
	}
	return opened.Text, nil
}

func checkRoot(q question) error {
	tree := (&compact.RangeFactory{Hash: hasher.HashChildren}).NewEmptyRange(0)
	for _, leaf := range q.Leaves {
		if err := tree.Append(hasher.HashLeaf(leaf), nil); err != nil {
			return err
		}
	}
	root, err := tree.GetRootHash(nil)
	if err != nil {
		return err
	}
	if len(q.Leaves) == 0 {
		root = hasher.EmptyRoot()
	}
	if string(root) != string(q.Root) {
		return fmt.Errorf("the root is %x", root)
	}
	return nil
}

func ask(q question) answer {
	var text string
	var err error
	switch q.Kind {
	case "note":
		text, err = openNote(q)
	case "root":
		err = checkRoot(q)
	case "inclusion":
		err = proof.VerifyInclusion(hasher, q.Index, q.Size, q.LeafHash, q.Path, q.Root)
	case "consistency":
		err = proof.VerifyConsistency(hasher, q.OldSize, q.Size, q.Path, q.OldRoot, q.Root)
	default:
		log.Fatalf("unknown kind %q", q.Kind)
	}
	if err != nil {
		return answer{Reason: err.Error()}
	}
	return answer{Accepted: true, Text: text}
}

func main() {
	var questions []question
	decoder := json.NewDecoder(os.Stdin)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&questions); err != nil {
		log.Fatal(err)
	}
	answers := make([]answer, len(questions))
	for i, q := range questions {
		answers[i] = ask(q)
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		log.Fatal(err)
	}
}
