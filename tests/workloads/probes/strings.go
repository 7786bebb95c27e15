// Passes strings that end in the middle of their memory, which goes on with a secret.
package main

import (
	"strings"
	"syscall"
	"unsafe"
)

type Path string

//go:noinline
func greet(before int, name string, after int, path Path) string {
	if before+after+len(path) < 0 {
		println(name, path)
	}
	return name[:len(name)/2]
}

//go:noinline
func measure(text string) int {
	return len(text)
}

// The last bytes of a page that no other follows.
func atTheEdge() string {
	page := syscall.Getpagesize()
	memory, _ := syscall.Mmap(-1, 0, 2*page, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	syscall.Mprotect(memory[page:], syscall.PROT_NONE)
	last := memory[page-4 : page]
	copy(last, "edge")
	return *(*string)(unsafe.Pointer(&last))
}

func main() {
	whole := strings.Repeat("worldsSECRET", 1000)
	greet(1, whole[:6], 2, "/literal")
	greet(3, "", 4, Path(whole[1:3]))
	measure(strings.Repeat("x", 511))
	measure(strings.Repeat("y", 9000))
	measure(atTheEdge())
}
