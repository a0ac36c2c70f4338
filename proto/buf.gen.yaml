version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: module=github.com/karp-sh/karp/proto
