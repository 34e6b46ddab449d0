package plugin

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/plugin/pb"
)

func encodeOptions(o driver.Options) *pb.Options {
	encoded := &pb.Options{}
	for key, values := range o.Values {
		for _, value := range values {
			encoded.Values = append(encoded.Values, &pb.Options_Value{Key: []byte(key), Value: []byte(value)})
		}
	}
	return encoded
}

func decodeValues(o *pb.Options) map[string][]string {
	values := map[string][]string{}
	for _, v := range o.GetValues() {
		values[string(v.GetKey())] = append(values[string(v.GetKey())], string(v.GetValue()))
	}
	return values
}

func encodeSources(sources []driver.Source) *pb.Sources {
	encoded := &pb.Sources{}
	for _, s := range sources {
		source := &pb.Sources_Source{Format: []byte(s.Format), Name: []byte(s.Name), Data: s.Data}
		for _, flag := range s.Flags {
			source.Flags = append(source.Flags, []byte(flag))
		}
		encoded.Sources = append(encoded.Sources, source)
	}
	return encoded
}

func decodeSources(encoded *pb.Sources) (sources []driver.Source) {
	for _, s := range encoded.GetSources() {
		source := driver.Source{Format: driver.Format(s.GetFormat()), Name: string(s.GetName()), Data: s.GetData()}
		for _, flag := range s.GetFlags() {
			source.Flags = append(source.Flags, string(flag))
		}
		sources = append(sources, source)
	}
	return sources
}
