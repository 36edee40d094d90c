package verify

// Temporary lists what setup left in the temporary folders on the latest base, which went with
// it. variables holds those that it exported, which may lead there.
func (v *Verifier) Temporary() (paths []string, variables map[string]string) {
	if v.last == nil || v.last.setups.first == nil {
		return nil, nil
	}
	out := v.last.setups.first.Output
	return out.Temporary, out.Exports
}
