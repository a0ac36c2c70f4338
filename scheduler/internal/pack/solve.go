package pack

// Solve places every pod that fits some allowed kind, as far as the budgets allow.
func Solve(p *Problem) []Bin {
	panic("not built")
}
