package pid1

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request); err != nil {
		return err
	}
	// Asked with AI_ADDRCONFIG, glibc resolves even localhost only in the families of
	// which the host has an address besides 127.0.0.1 and ::1.
	addSpareIPv6()
	return addSpareIPv4(fd)
}

func addSpareIPv4(socket int) error {
	request, err := unix.NewIfreq("lo:0")
	if err != nil {
		return err
	}
	if err := request.SetInet4Addr([]byte{127, 0, 0, 2}); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, unix.SIOCSIFADDR, request)
}

// addSpareIPv6 does nothing on a kernel without IPv6.
func addSpareIPv6() {
	const loopbackIndex = 1
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer closeFD(fd)
	request := struct { // in6_ifreq
		address      [16]byte
		prefixLength uint32
		index        int32
	}{address: [16]byte{0: 0xfd, 15: 1}, prefixLength: 128, index: loopbackIndex}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCSIFADDR, uintptr(unsafe.Pointer(&request)))
}

// listen takes the port on every address, which here means all of loopback,
// in IPv6 too if the kernel has it.
func listen(port int) (int, error) {
	var address unix.Sockaddr = &unix.SockaddrInet6{Port: port}
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		address = &unix.SockaddrInet4{Port: port}
		fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	if err != nil {
		return 0, err
	}
	if err := unix.Bind(fd, address); err != nil {
		return 0, err
	}
	return fd, unix.Listen(fd, unix.SOMAXCONN)
}
