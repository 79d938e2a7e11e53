package corpus

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/nlpodyssey/safetensors"
)

const (
	maxFileSize   = 4 << 30
	maxHeaderSize = 16 << 20
	lengthSize    = 8 // of the number that opens a file, and gives its header's size
)

// container is a safetensors file as it is stored.
type container struct {
	tensors  map[string]safetensors.TensorView
	metadata map[string]string
}

func newContainer() *container {
	return &container{map[string]safetensors.TensorView{}, map[string]string{}}
}

func (f *container) bytes() ([]byte, error) { return safetensors.Serialize(f.tensors, f.metadata) }

// readContainer refuses all that it can from the header, before it reads any tensor.
// sizeHint is the size of the file, or 0 if that is unknown.
func readContainer(source io.Reader, sizeHint int64) (*container, error) {
	r := bufio.NewReader(source)
	headerSize, err := peekHeaderSize(r)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	if err := readUpTo(&file, r, lengthSize+headerSize); err != nil {
		return nil, err
	}
	var header safetensors.Metadata
	if err := json.Unmarshal(file.Bytes()[lengthSize:], &header); err != nil {
		return nil, fmt.Errorf("the safetensors header cannot be read: %w", err)
	}
	dataSize, err := checkHeader(header)
	if err != nil {
		return nil, err
	}
	file.Grow(int(min(dataSize, sizeHint)) + bytes.MinRead)
	if err := readUpTo(&file, r, lengthSize+headerSize+dataSize); err != nil {
		return nil, err
	}
	if _, err := r.Peek(1); err == nil {
		return nil, fmt.Errorf("the file is damaged: it goes on past the %d bytes that its header describes", file.Len())
	}
	parsed, err := safetensors.Deserialize(file.Bytes())
	if err != nil {
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	f := newContainer()
	maps.Copy(f.metadata, header.Metadata())
	for _, t := range parsed.Tensors() {
		f.tensors[t.Name] = t.TensorView
	}
	return f, nil
}

func readUpTo(file *bytes.Buffer, r io.Reader, size int64) error {
	_, err := io.CopyN(file, r, size-int64(file.Len()))
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the file is truncated: it has %d bytes, and needs %d or more", file.Len(), size)
	}
	return err
}

func peekHeaderSize(r *bufio.Reader) (int64, error) {
	start, err := r.Peek(64)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if len(start) <= lengthSize {
		return 0, fmt.Errorf("the file is empty or truncated: %d bytes are too few for a safetensors file", len(start))
	}
	size := binary.LittleEndian.Uint64(start)
	switch {
	case start[lengthSize] != '{' || size > maxFileSize:
		return 0, foreignFile(start)
	case size > maxHeaderSize:
		return 0, fmt.Errorf("the safetensors header is too large: %d bytes, and the limit is %d MiB", size, maxHeaderSize>>20)
	}
	return int64(size), nil
}

// foreignFile names the files that are most often given in place of a case.
func foreignFile(start []byte) error {
	const resave = "; save the tensors with safetensors' save_file"
	for magic, kind := range map[string]string{
		"PK\x03\x04":              "a zip archive, as numpy.savez and torch.save write" + resave,
		"\x93NUMPY":               "a .npy array" + resave,
		"\x80":                    "a pickle" + resave,
		"\x89HDF":                 "an HDF5 file" + resave,
		"GGUF":                    "a GGUF model" + resave,
		"\x1f\x8b":                "compressed with gzip; unpack it first",
		"version https://git-lfs": "a Git LFS pointer; run git lfs pull",
	} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return fmt.Errorf("not a safetensors file: it is %s", kind)
		}
	}
	return errors.New("not a safetensors file: it does not start with a header's size and a JSON header")
}

var formatOne = regexp.MustCompile(`^(1|1\.0)?$`)

// checkHeader returns the size of the data that follows the header.
func checkHeader(header safetensors.Metadata) (int64, error) {
	for key, value := range header.Metadata() {
		if fold(key) == fold(formatKey) && !formatOne.MatchString(tidy(value)) {
			return 0, fmt.Errorf("%s is %q, and this conform reads format %s: use a newer one", formatKey, value, formatVersion)
		}
	}
	var size uint64
	tensors := header.Tensors()
	for _, stored := range slices.Sorted(maps.Keys(tensors)) {
		if _, err := parseTensorName(stored); err != nil {
			return 0, err
		}
		size = max(size, tensors[stored].DataOffsets[1])
	}
	if size > maxFileSize {
		return 0, fmt.Errorf("the file is too large: its header describes %d bytes, and the limit is %d GiB", size, maxFileSize>>30)
	}
	return int64(size), nil
}
