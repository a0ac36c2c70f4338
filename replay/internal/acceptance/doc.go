// Package acceptance holds only tests: they simulate incidents and healthy clusters, and ask the
// logs what an engineer on call would.
package acceptance
