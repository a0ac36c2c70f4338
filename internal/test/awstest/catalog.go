package awstest

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// describeTypes adds the paging that moto lacks.
func (s *StandIn) describeTypes(c *Call) Reply {
	whole := url.Values{"Action": {c.operation}, "Version": c.form["Version"], "LocationType": c.form["LocationType"]}
	s.mutex.Lock()
	for i, name := range s.world.Types {
		whole.Set("Filter.1.Name", "instance-type")
		whole.Set("Filter.1.Value."+strconv.Itoa(i+1), name)
	}
	s.mutex.Unlock()
	reply := s.forward(c, []byte(whole.Encode()))
	type item struct {
		Content string `xml:",innerxml"`
	}
	var listing struct {
		Types     []item `xml:"instanceTypeSet>item"`
		Offerings []item `xml:"instanceTypeOfferingSet>item"`
	}
	if reply.status != http.StatusOK || xml.Unmarshal(reply.body, &listing) != nil {
		return reply
	}
	var items []string
	for _, i := range slices.Concat(listing.Types, listing.Offerings) {
		items = append(items, i.Content)
	}
	if len(listing.Types) > 0 {
		return c.pagedReply("instanceTypeSet", items, max(3, len(items)/4))
	}
	return c.pagedReply("instanceTypeOfferingSet", items, max(5, len(items)/4))
}

// price is the built-in catalog's, scaled. It is zero for what is not sold.
func (s *StandIn) price(instanceType, zone string, spot bool) int64 {
	types := catalog.Builtin().Proto().Types
	if at, found := slices.BinarySearchFunc(types, instanceType, func(t *pb.InstanceType, name string) int { return strings.Compare(t.Name, name) }); found {
		for _, o := range types[at].Offerings {
			if o.Zone == zone && spot == (o.CapacityType == pb.CapacityType_CAPACITY_TYPE_SPOT) {
				return o.PriceMicros * s.world.PricePercent / 100
			}
		}
	}
	return 0
}

func (s *StandIn) sold() []*pb.InstanceType {
	return slices.DeleteFunc(slices.Clone(catalog.Builtin().Proto().Types), func(t *pb.InstanceType) bool {
		return len(s.world.Types) > 0 && !slices.Contains(s.world.Types, t.Name)
	})
}

func dollars(micros int64) string { return fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6) }

func (s *StandIn) spotPrices(c *Call) Reply {
	var quotes []string
	now := time.Now().UTC().Format(time.RFC3339)
	for _, t := range s.sold() {
		for _, o := range t.Offerings {
			if o.CapacityType == pb.CapacityType_CAPACITY_TYPE_SPOT {
				quotes = append(quotes, element("instanceType", t.Name)+element("availabilityZone", o.Zone)+
					element("spotPrice", dollars(s.price(t.Name, o.Zone, true)))+element("timestamp", now))
			}
		}
	}
	return c.pagedReply("spotPriceHistorySet", quotes, max(5, len(quotes)/4))
}

// licence is what the operating system of a query adds to a type's price: for Windows, 4.6 cents a vCPU, scaled.
func (s *StandIn) licence(t *pb.InstanceType, terms map[string]string) (micros int64, sold bool) {
	if terms["operatingSystem"] != "Windows" {
		return 0, terms["operatingSystem"] == "Linux"
	}
	labels := model.Labels(t.Labels)
	cpus, _ := strconv.ParseInt(labels.Value(model.LabelCPU), 10, 64)
	return cpus * 46_000 * s.world.PricePercent / 100, labels.Value(model.LabelArch) == "amd64" && !slices.Contains(s.world.LinuxOnly, t.Name)
}

func (s *StandIn) products(c *Call) Reply {
	var query struct {
		NextToken string
		Filters   []struct{ Field, Value string }
	}
	if err := json.Unmarshal(c.body, &query); err != nil {
		return c.Error(http.StatusBadRequest, "InvalidParameterException", err.Error())
	}
	terms := map[string]string{}
	for _, filter := range query.Filters {
		terms[filter.Field] = filter.Value
	}
	var items []string
	for _, t := range s.sold() {
		if slices.Contains(s.world.Unlisted, t.Name) {
			continue
		}
		metal := strings.Contains(model.Labels(t.Labels).Value("karpenter.k8s.aws/instance-size"), "metal")
		licence, sold := s.licence(t, terms)
		if sold && terms["regionCode"] == Region && metal == strings.Contains(terms["productFamily"], "metal") {
			items = append(items, fmt.Sprintf(
				`{"product":{"attributes":{"instanceType":%q}},"terms":{"OnDemand":{"A":{"priceDimensions":{"A.B":{"pricePerUnit":{"USD":%q}}}}}}}`,
				t.Name, dollars(s.price(t.Name, t.Offerings[0].Zone, false)+licence)))
		}
	}
	var reply struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}
	reply.PriceList, reply.NextToken = page(items, query.NextToken, max(2, len(items)/4))
	return jsonReply(reply)
}
