package topology

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// schema describes  topo { pods { servers { phyIds: 0 } } }.  Each message has one field.
const schema = `name: "topology.proto"
message_type { name: "File"   field { name: "topo"    number: 1 label: LABEL_OPTIONAL type_name: "Topo" } }
message_type { name: "Topo"   field { name: "pods"    number: 1 label: LABEL_REPEATED type_name: "Pod" } }
message_type { name: "Pod"    field { name: "servers" number: 1 label: LABEL_REPEATED type_name: "Server" } }
message_type { name: "Server" field { name: "phyIds"  number: 1 label: LABEL_REPEATED type: TYPE_UINT32 } }`

var describe = sync.OnceValues(func() (protoreflect.FileDescriptor, error) {
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(schema), &file); err != nil {
		return nil, err
	}
	return protodesc.NewFile(&file, nil)
})

// parsePrototxt numbers the ranks in the order written. A phyId is a device within its server.
func parsePrototxt(text []byte) (t schedule.Topology, err error) {
	descriptor, err := describe()
	if err != nil {
		return t, err
	}
	file := dynamicpb.NewMessage(descriptor.Messages().ByName("File"))
	if err := prototext.Unmarshal(text, file); err != nil {
		return t, err
	}

	pods := onlyField(onlyField(file).Message()).List()
	sizes := make([][]int, pods.Len())
	for p := range sizes {
		servers := onlyField(pods.Get(p).Message()).List()
		for s := range servers.Len() {
			ids := onlyField(servers.Get(s).Message()).List()
			seen := map[uint64]bool{}
			for i := range ids.Len() {
				id := ids.Get(i).Uint()
				if seen[id] {
					return t, fmt.Errorf("server %d of pod %d has phyIds %d twice", s, p, id)
				}
				seen[id] = true
			}
			sizes[p] = append(sizes[p], ids.Len())
		}
	}
	return inOrder(sizes)
}

func onlyField(m protoreflect.Message) protoreflect.Value {
	return m.Get(m.Descriptor().Fields().Get(0))
}
