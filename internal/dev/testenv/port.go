package testenv

import "net"

// HoldPort connects to a listener that is about to be closed, so that its port goes to no other test
// that asks for a free one. A server can still name it. The hold lasts until a minute after hangUp.
func HoldPort(listener net.Listener) (hangUp func(), err error) {
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	accepted, err := listener.Accept()
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	return func() {
		_ = accepted.Close() // the side that closes first is the one that lingers
		_ = client.Close()
	}, nil
}
