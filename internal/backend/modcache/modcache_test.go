package modcache

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCache(t *testing.T) Cache {
	return Cache{Dir: filepath.Join(t.TempDir(), "new"), MaxBytes: 1 << 20, MaxEntries: 100}
}

func source(text string) Key { return Key{Source: []byte(text)} }

// hit gets a key whose module is 1000 copies of its source, and reports whether the cache had it.
func hit(t *testing.T, c Cache, key Key) bool {
	t.Helper()
	want, had := bytes.Repeat(key.Source, 1000), true
	got, err := c.Get(key, func() ([]byte, error) { had = false; return want, nil })
	assert.NoError(t, err)
	assert.Equal(t, want, got)
	return had
}

func TestEveryPartOfTheKeyCounts(t *testing.T) {
	c, a := newCache(t), []byte("a")
	keys := []Key{
		{Source: a}, source("b"), source("#include <bang.h>"),
		{Source: a, Compiler: "x"}, {Source: a, Arch: "x"},
		{Source: a, Flags: []string{"x", "y"}}, {Source: a, Flags: []string{"y", "x"}}, {Source: a, Flags: []string{"x y"}},
	}
	for _, want := range []bool{false, true} {
		for _, key := range keys {
			assert.Equal(t, want, hit(t, c, key), "%+v", key)
		}
	}
}

func TestWhatDependsOnHeadersIsCompiledEachTime(t *testing.T) {
	c := newCache(t)
	for _, key := range []Key{
		source("\n # include \"mine.h\""), source("\ufeff#include \"mine.h\""), source("/* ours */ #include \"mine.h\""),
		source("#include HEADER"), source("#include <../mine.h>"), {Source: []byte("a"), Flags: []string{"-I/src"}},
	} {
		hit(t, c, key)
		assert.False(t, hit(t, c, key), "%+v", key)
	}
}

func TestADamagedEntryIsReplaced(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":         func([]byte) []byte { return nil },
		"torn":          func(b []byte) []byte { return b[:len(b)/2] },
		"zeroed":        func(b []byte) []byte { return make([]byte, len(b)) },
		"one bit":       func(b []byte) []byte { b[500] ^= 1; return b },
		"another key's": func([]byte) []byte { return append(checksum(source("b").fileName(), []byte("b")), 'b') },
	} {
		t.Run(name, func(t *testing.T) {
			c, key := newCache(t), source("a")
			hit(t, c, key)
			path := filepath.Join(c.Dir, key.fileName())
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(data), 0o600))
			assert.False(t, hit(t, c, key))
			assert.True(t, hit(t, c, key))
		})
	}
}

func TestAFailureIsNotKept(t *testing.T) {
	c, failure := newCache(t), errors.New("does not compile")
	_, err := c.Get(source("a"), func() ([]byte, error) { return nil, failure })
	require.ErrorIs(t, err, failure)
	assert.False(t, hit(t, c, source("a")))
}

func TestTheLeastRecentlyUsedGoFirst(t *testing.T) {
	for _, c := range []Cache{{t.TempDir(), 2500, 100}, {t.TempDir(), 1 << 20, 2}} {
		age := func(name string, hours time.Duration) {
			require.NoError(t, os.Chtimes(filepath.Join(c.Dir, name), time.Time{}, time.Now().Add(-hours*time.Hour)))
		}
		hit(t, c, source("a"))
		hit(t, c, source("b"))
		age(source("a").fileName(), 2)
		age(source("b").fileName(), 1)
		abandoned := source("d").fileName() + ".123"
		for _, name := range []string{"notes.txt", abandoned} {
			require.NoError(t, os.WriteFile(filepath.Join(c.Dir, name), []byte("x"), 0o600))
			age(name, 3)
		}
		assert.True(t, hit(t, c, source("a")))
		hit(t, c, source("c"))

		assert.FileExists(t, filepath.Join(c.Dir, "notes.txt"))
		assert.NoFileExists(t, filepath.Join(c.Dir, abandoned))
		assert.True(t, hit(t, c, source("a")))
		assert.False(t, hit(t, c, source("b")))
	}
}

func TestConcurrentWritersAndEvictions(t *testing.T) {
	c := newCache(t)
	c.MaxEntries = 2
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for j := range 40 {
				hit(t, c, Key{Source: []byte{byte((i + j) % 4)}})
			}
		})
	}
	wg.Wait()
	left, err := os.ReadDir(c.Dir)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(left), c.MaxEntries)
}

func TestDefault(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for setting, keeps := range map[string]bool{dir: true, "off": false, filepath.Join(file, "unwritable"): false} {
		t.Setenv("ACCEL_CACHE", setting)
		hit(t, Default(), source("a"))
		assert.Equal(t, keeps, hit(t, Default(), source("a")), setting)
	}
}
