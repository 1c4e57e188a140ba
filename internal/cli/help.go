package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const topicAnnotation = "topic"

// topics are the headings of the help and the settings page, in order. A command's own flags come first.
var topics = []string{
	"", "Output", "Picking nodes", "Cloud and prices", "Deadlines and safeguards", "Hooks and etcd",
	"Reboots and upgrades", "Scaling", "Slack and metrics", "Connection and logs",
}

func topicOf(settings any) string {
	switch settings.(type) {
	case *outputSettings:
		return topics[1]
	case *policySettings:
		return topics[2]
	case *cloudSettings:
		return topics[3]
	case *engineSettings:
		return topics[4]
	case *hookSettings:
		return topics[5]
	case *hostSettings:
		return topics[6]
	case *scaleSettings:
		return topics[7]
	case *reportSettings:
		return topics[8]
	case *kubeSettings, *logSettings:
		return topics[9]
	}
	return ""
}

// flagsOn returns a command's flags on one topic, in the order of their declaration.
func flagsOn(cmd *cobra.Command, topic string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(topic, pflag.ContinueOnError)
	flags.SortFlags, cmd.Flags().SortFlags = false, false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.Join(flag.Annotations[topicAnnotation], "") == topic {
			flags.AddFlag(flag)
		}
	})
	return flags
}

// usageByTopic replaces cobra's usage, which lists a hundred flags by the alphabet.
func usageByTopic(cmd *cobra.Command) error {
	text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	for _, topic := range topics {
		if flags := flagsOn(cmd, topic); flags.HasAvailableFlags() {
			if topic == "" {
				topic = "Flags"
			}
			text += "\n" + topic + ":\n" + flags.FlagUsagesWrapped(100)
		}
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text)
	return err
}
