package api

// WindowsBuilds gives the value of the label node.kubernetes.io/windows-build for each family that is Windows.
func WindowsBuilds() map[AMIFamily]string {
	return map[AMIFamily]string{FamilyWindows2019: "10.0.17763", FamilyWindows2022: "10.0.20348", FamilyWindows2025: "10.0.26100"}
}
