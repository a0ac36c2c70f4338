package pack

var (
	tuneDepth  int64 = 7
	tuneSlack  int64 = 4
	tuneBig    int64 = 4
	tuneStep   int64 = 3
	tuneFull   int64 = 9
	tuneWidth  int64 = 8
	tuneWide   int64 = 12
	tuneBase   int64 = 60000
	tunePerPod int64 = 2000
	tuneCap    int64 = 3000000
	tunePart   int64 = 60000
)
