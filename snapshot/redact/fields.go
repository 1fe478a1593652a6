package redact

// A treatment is what is done to the text in a field of a snapshot. Texts are
// learnt in the order of these constants, since later ones look for earlier names.
type treatment int

const (
	unclassified treatment = iota
	// harmless text is from a fixed set of kdoctor's or Kafka's, or is a number.
	harmless
	asGroup
	asTopic
	asClient
	asInstance
	asMember
	asHost
	asProcess
	asUser
	asTransaction
	asCluster
	asFile
	asPattern
	asRecordKey
	asPod
	asNamespace
	asNode
	asImage
	asThread
	asFunction
	asName
	// asWords is for config keys and class names, and asSentence for kdoctor's own messages.
	asWords
	asSentence
	// asValue is one of the above, by the setting whose value it is.
	asValue
)

// fields says, by type and name, what is done to each field that holds text. It
// applies to all the text within the field, but for a map's keys, which are always
// from a fixed set. A test fails when a field is missing.
var fields = map[string]treatment{
	"Snapshot.Named": asGroup,
	"Cluster.ID":     asCluster,
	"Access.Status":  harmless,
	"Access.Reason":  asSentence,

	"Connection.Bootstrap":  asHost,
	"Connection.Properties": asFile,

	"BrokerSettings.ConsumerAssignors":  asWords,
	"BrokerSettings.MigrationPolicy":    harmless,
	"BrokerSettings.RebalanceProtocols": harmless,
	"Quota.User":                        asUser,
	"Quota.ClientID":                    asClient,

	"Group.Name":          asGroup,
	"Group.Type":          harmless,
	"Group.ProtocolType":  asWords,
	"Group.Signature":     harmless,
	"Group.SignedBy":      harmless,
	"View.State":          harmless,
	"View.Assignor":       asWords,
	"View.Stateful":       asTopic,
	"View.Repartition":    asTopic,
	"Generation.Type":     harmless,
	"Generation.Assignor": asWords,

	"Member.ID":         asMember,
	"Member.InstanceID": asInstance,
	"Member.ClientID":   asClient,
	"Member.Host":       asHost,
	"Member.Process":    asProcess,
	"Member.Topics":     asTopic,
	"Member.Pattern":    asPattern,
	"Member.Protocols":  asWords,

	"TopicPartitions.Topic": asTopic,
	"Commits.Topic":         asTopic,
	"Topic.Name":            asTopic,
	"Transaction.ID":        asTransaction,
	// A hash is hidden too, because a key that can be guessed can be found from it.
	"KeyCount.Key": asRecordKey,

	"ConsumerConfig.Group": asGroup,
	// In a log's config dump the name is the client id.
	"ConsumerConfig.Name":         asClient,
	"ConsumerConfig.Framework":    harmless,
	"ConsumerConfig.Client":       asWords,
	"ConsumerConfig.ClientReason": asSentence,
	"ConsumerConfig.Topics":       asTopic,
	"ConsumerConfig.Defaults":     asValue,
	"ConsumerConfig.Unread":       asWords,
	"ConsumerConfig.MayOverride":  asWords,
	"Setting.Value":               asValue,
	"Setting.Unresolved":          asWords,
	"Setting.Malformed":           asSentence,
	"Setting.Digits":              harmless,
	"IgnoredKey.Meant":            harmless,
	"IgnoredKey.Reason":           asSentence,
	"IgnoredKey.Value":            asValue,
	"IgnoredKey.Remedy":           asSentence,
	"Place.File":                  asFile,
	"Place.Key":                   asWords,
	"Place.Syntax":                harmless,
	"Home.File":                   asFile,
	"Home.Syntax":                 harmless,
	"Home.Under":                  asWords,
	"Home.Prefix":                 asWords,
	"Home.Keys":                   asWords,
	"ConfigFile.Name":             asFile,
	"ConfigFile.Format":           harmless,
	"Home.Naming":                 harmless,

	"PodList.File":    asFile,
	"Pod.Name":        asPod,
	"Pod.Namespace":   asNamespace,
	"Pod.Node":        asNode,
	"Pod.Members":     asMember,
	"Pod.FormerImage": asImage,
	"Container.Name":  asName,
	"Container.Image": asImage,

	"Dump.File":       asFile,
	"Dump.Runtime":    harmless,
	"Dump.Groups":     asGroup,
	"Dump.Members":    asMember,
	"Thread.Name":     asThread,
	"Thread.ClientID": asClient,
	"Thread.In":       harmless,
	"Thread.Wait":     harmless,
	// It is a function of a runtime, or of a library on kdoctor's own list.
	"Thread.Call":        harmless,
	"Thread.PrivateCall": asFunction,
	"Holder.Name":        asThread,
	"Holder.Wait":        harmless,
	"Frame.Function":     asFunction,
	"Frame.File":         asFile,

	"LogFile.Name":        asFile,
	"LogFile.Groups":      asGroup,
	"LogFile.Damage":      asSentence,
	"LogGroup.Name":       asGroup,
	"LogGroup.Client":     asWords,
	"LogEvent.Kind":       harmless,
	"LogEvent.Origin":     harmless,
	"LogEvent.Group":      asGroup,
	"LogEvent.ClientID":   asClient,
	"LogEvent.MemberID":   asMember,
	"LogEvent.InstanceID": asInstance,
	"LogEvent.Topic":      asTopic,
	"LogEvent.Cause":      harmless,
	"LogEvent.Key":        harmless,
	"LogEvent.Reason":     asSentence,
	"LogEvent.File":       asFile,
	"LogEvent.Process":    asProcess,
}

// namingSettings are the settings whose values are names. Those of the others are words.
var namingSettings = map[string]treatment{"group.id": asGroup, "group.instance.id": asInstance, "client.id": asClient}

// plainKinds are the treatments that replace a whole text by an alias and keep nothing of it.
var plainKinds = map[treatment]kind{
	asMember: memberKind, asHost: hostKind, asProcess: processKind, asUser: userKind, asTransaction: transactionKind,
	asPattern: patternKind, asRecordKey: keyKind, unclassified: otherKind,
	asPod: podKind, asNamespace: namespaceKind, asNode: nodeKind, asImage: imageKind, asThread: threadKind, asFunction: functionKind, asName: otherKind,
}

func (n *Names) treat(how treatment, text string) string {
	switch how {
	case harmless:
		return text
	case asGroup:
		return n.Group(text)
	case asTopic:
		return n.Topic(text)
	case asClient:
		return n.client(text)
	case asInstance:
		return n.instance(text)
	case asCluster:
		return n.Cluster(text)
	case asFile:
		return n.File(text)
	case asWords:
		return n.Words(text)
	case asSentence:
		return n.Text(text)
	default:
		return n.alias(plainKinds[how], text)
	}
}
